# Debian's nginx with no shell and no entrypoint script. It runs as root or as any uid of group 0.
#
#   docker build -t nginx-initbox images/examples/nginx
#   docker run -p 8080:8080 -v ./site:/srv:ro -v ./token:/run/secrets/token:ro \
#       -e NGINX_TOKEN_FILE=/run/secrets/token nginx-initbox
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${DEBIAN_IMAGE} AS debian
RUN apt-get update && apt-get install -y --no-install-recommends nginx-light
RUN for file in /usr/sbin/nginx $(ldd /usr/sbin/nginx | grep -o '/[^ ]*') /etc/nginx/mime.types; do \
        install -D "$file" "/image$file" || exit; \
    done && \
    printf 'root:x:0:0::/:\nnginx:x:101:101::/:\n' >/image/etc/passwd && \
    printf 'root:x:0:\nnginx:x:101:\n' >/image/etc/group && \
    install -d -m 1777 /image/tmp && install -d -m 775 /image/var/cache/nginx

FROM scratch
COPY --from=debian /image/ /
COPY --from=carrier /initbox /usr/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
COPY nginx.conf /etc/nginx/templates/
ENV PATH=/usr/sbin:/usr/bin \
    INITBOX_SECRET=NGINX_TOKEN \
    INITBOX_PROGRAM=nginx \
    INITBOX_PROGRAM_ARGS="-e stderr -c /tmp/nginx/nginx.conf" \
    INITBOX_DIR=/tmp/nginx:700,/var/cache/nginx \
    INITBOX_TEMPLATE=/etc/nginx/templates:/tmp/nginx \
    INITBOX_USER_IF_ROOT=nginx \
    INITBOX_STOP_SIGNAL=QUIT
VOLUME /var/cache/nginx
EXPOSE 8080
# On SIGQUIT nginx finishes its requests; on SIGTERM it cuts them.
STOPSIGNAL SIGQUIT
HEALTHCHECK CMD ["initbox", "health", "--http", "127.0.0.1:${NGINX_PORT:-8080}/healthz"]
ENTRYPOINT ["/usr/bin/initbox", "entrypoint", "--"]
