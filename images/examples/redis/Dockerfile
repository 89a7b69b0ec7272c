# Debian's redis with no shell and no entrypoint script. It runs as root or as any uid of group 0.
#
#   docker build -t redis-initbox images/examples/redis
#   docker run -v data:/data -v ./password:/run/secrets/password:ro \
#       -e REDIS_PASSWORD_FILE=/run/secrets/password redis-initbox --appendonly yes
#
# With or without "redis-server" in the arguments, redis gets the image's config file, which holds the
# password. redis takes only one config file, so add your own with "--include /my.conf".
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${DEBIAN_IMAGE} AS debian
RUN apt-get update && apt-get install -y --no-install-recommends redis-server
RUN for program in /usr/bin/redis-server /usr/bin/redis-cli; do \
        for file in $program $(ldd $program | grep -o '/[^ ]*'); do install -D "$file" "/image$file" || exit; done; \
    done && \
    install -d /image/etc && \
    printf 'root:x:0:0::/:\nredis:x:999:999::/data:\n' >/image/etc/passwd && \
    printf 'root:x:0:\nredis:x:999:\n' >/image/etc/group && \
    install -d -m 1777 /image/tmp && install -d -m 775 /image/data

FROM scratch
COPY --from=debian /image/ /
COPY --from=carrier /initbox /usr/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
COPY redis.conf /etc/redis/
ENV PATH=/usr/bin \
    INITBOX_SECRET=REDIS_PASSWORD \
    INITBOX_PROGRAM=redis-server \
    INITBOX_PROGRAM_ARGS=/tmp/redis/redis.conf \
    INITBOX_UMASK=077 \
    INITBOX_DIR=/tmp/redis,/data \
    INITBOX_TEMPLATE=/etc/redis/redis.conf:/tmp/redis/ \
    INITBOX_USER_IF_ROOT=redis
VOLUME /data
EXPOSE 6379
HEALTHCHECK CMD ["initbox", "exec", "--set", "REDISCLI_AUTH=${REDIS_PASSWORD}", "--", "redis-cli", "-e", "ping"]
ENTRYPOINT ["/usr/bin/initbox", "entrypoint", "--"]
