# The default base: glibc, a shell and the libraries that wheels expect, all from conda-forge.
FROM scratch
ADD root.tar /
ENV PATH=/opt/env/bin:/usr/bin LANG=C.UTF-8
LABEL envlag=1
CMD ["bash"]
