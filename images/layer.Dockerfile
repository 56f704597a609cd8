# One layer of packages. They were downloaded, checked and compiled on the host, so the build needs
# no network, and no certificate, proxy or password can reach the image.
ARG PARENT
FROM $PARENT
ADD layer.tar /
