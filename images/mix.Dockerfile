# An image with some of its packages taken out and others put in.
ARG PARENT
FROM $PARENT
COPY removed /removed
RUN while IFS= read -r path; do rm -rf "$path"; done < /removed && rm /removed
ADD layer.tar /
