# An environment's own `base:`, made ready for packages under /opt/env.
ARG PARENT
FROM $PARENT
USER root
ENV PATH=/opt/env/bin:$PATH PYTHONPATH= PYTHONHOME= PYTHONNOUSERSITE=1 CONDA_PREFIX=
LABEL envlag=1 envlag.sizes=""
