# An image with an environment's `apt:` packages. Of all the builds only this one has a network.
ARG PARENT
FROM $PARENT
ARG PACKAGES
ARG OWNER
USER root
RUN apt-get update -q \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends --allow-downgrades $PACKAGES \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
USER $OWNER
LABEL envlag=1
