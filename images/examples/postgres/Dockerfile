# Debian's postgres, with a script for the first run only. It runs as root or as any uid of group 0.
#
#   docker build -t postgres-initbox images/examples/postgres
#   docker run -v data:/data -v ./password:/run/secrets/password:ro -v ./sql:/docker-entrypoint-initdb.d:ro \
#       -e POSTGRES_PASSWORD_FILE=/run/secrets/password postgres-initbox
#   docker exec -it CONTAINER initbox exec psql
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${DEBIAN_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-15 libnss-wrapper && \
    rm -rf /var/lib/apt/lists /var/lib/postgresql/15 && \
    install -d -m 775 /data
COPY --from=carrier /initbox /usr/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
COPY first-run.sh /usr/local/bin/
# PGDATA must be below the volume's top: the first run renames it, and an arbitrary uid cannot set the top's
# mode. initdb needs such a uid to have a passwd entry.
ENV PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin \
    PGDATA=/data/cluster \
    PGHOST=/tmp \
    PGUSER=postgres \
    INITBOX_SECRET=POSTGRES_PASSWORD \
    INITBOX_PROGRAM=postgres \
    INITBOX_DIR='/data,${PGDATA}:700' \
    INITBOX_CHOWN=on-mismatch \
    INITBOX_PASSWD_ENTRY=server \
    INITBOX_USER_IF_ROOT=postgres \
    INITBOX_RUN=first-run.sh \
    INITBOX_STOP_SIGNAL=INT
VOLUME /data
EXPOSE 5432
# On SIGINT postgres ends its sessions; on SIGTERM it waits for them.
STOPSIGNAL SIGINT
# The private server of the first run has no port, and so does not pass.
HEALTHCHECK CMD ["initbox", "exec", "--", "pg_isready", "--host", "127.0.0.1"]
ENTRYPOINT ["/usr/bin/initbox", "entrypoint", "--"]
