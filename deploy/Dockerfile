# From the project's root: docker build -f deploy/Dockerfile -t spantally:0.1.0 .
# The full image has the C compiler.
FROM python:3.14 AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY scripts scripts
COPY processor processor
COPY collector collector
RUN python -m venv /opt/spantally && /opt/spantally/bin/pip install --no-cache-dir ".[postgres]" \
    && /opt/spantally/bin/python -c "import spantally, sys; sys.exit(spantally.compiled.WHY_INTERPRETED)"

FROM python:3.14-slim
COPY --from=build /opt/spantally /opt/spantally
COPY deploy/container.yaml /etc/spantally/spantally.yaml
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/spantally
# The root may be read-only, and `erase` needs room for a copy of the store.
ENV PATH=/opt/spantally/bin:$PATH SPANTALLY_CONFIG=/etc/spantally/spantally.yaml TMPDIR=/var/lib/spantally
USER 10001:10001
VOLUME /var/lib/spantally
EXPOSE 4317 4318 9464
ENTRYPOINT ["spantally"]
CMD ["serve"]
