# One image for the worker, the desk and the other commands. It has no Java, so `cardwatch demo` does not run in it.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
RUN python -m venv /opt/cardwatch
WORKDIR /src
COPY . .
RUN /opt/cardwatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /var/lib/cardwatch --shell /usr/sbin/nologin cardwatch \
    && install --directory --owner cardwatch --group cardwatch /var/lib/cardwatch
COPY --from=build /opt/cardwatch /opt/cardwatch
ENV PATH=/opt/cardwatch/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    APP_DATADIR=/var/lib/cardwatch
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 6066 6080
# Beyond loopback, lookups are refused until CARDWATCH_API_TOKEN is set.
CMD ["faust", "-A", "app", "--quiet", "worker", "--web-bind=0.0.0.0"]
