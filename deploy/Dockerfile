# `make image` lays out rootfs: the server as /bin/weaviate, where Weaviate's own
# image has it, the command line as /bin/drover, and the files that they read.
FROM scratch
COPY rootfs /
ENTRYPOINT ["/bin/weaviate"]
CMD ["--host", "0.0.0.0", "--port", "8080", "--scheme", "http"]
