# docker build -t podshed .                          the recorder, the evicter and every other command
# docker build -t podshed-argocd --target argocd .   the same with helm, kustomize and git, for Argo CD

# Any image with Python 3.11 or later and venv. The argocd target also needs git, or apt-get to install it.
ARG BASE_IMAGE=python:3.13-slim
# Holds a statically linked /bin/busybox.
ARG BUSYBOX_IMAGE=busybox:1.37-musl
# Holds helm and kustomize in /usr/local/bin. Name the Argo CD that you run, to render with its versions.
ARG TOOLS_IMAGE=quay.io/argoproj/argocd:v3.1.0

FROM ${BUSYBOX_IMAGE} AS busybox
FROM ${TOOLS_IMAGE} AS tools

FROM ${BASE_IMAGE} AS base
# The root file system is read-only, so Python can't compile at start-up, and python:slim comes uncompiled.
RUN python3 -m compileall -q -f --invalidation-mode unchecked-hash \
    -x '/(test|tests|idlelib|lib2to3|tkinter|turtledemo|site-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

FROM base AS dependencies
COPY requirements.txt /opt/podshed/
RUN python3 -m venv /opt/podshed/venv \
    && /opt/podshed/venv/bin/pip install --no-cache-dir --only-binary :all: -r /opt/podshed/requirements.txt
# Only the commands and a pointer to src/ are installed, so a change of source rebuilds one small layer.
COPY pyproject.toml LICENSE /opt/podshed/
COPY src/podshed/__init__.py /opt/podshed/src/podshed/
RUN cd /opt/podshed && touch README.md \
    && venv/bin/pip install --no-cache-dir --no-deps --editable . \
    && venv/bin/pip uninstall --yes pip setuptools \
    && rm -r README.md src

FROM base AS source
COPY src /opt/podshed/src
RUN python3 -m compileall -q --invalidation-mode unchecked-hash /opt/podshed/src \
    && chmod -R a+rX /opt/podshed/src

FROM base AS runtime
COPY --from=busybox /bin/busybox /usr/local/libexec/podshed/busybox
COPY --from=dependencies /opt/podshed /opt/podshed
ENV PATH=/opt/podshed/venv/bin:$PATH PYTHONUNBUFFERED=1
ENTRYPOINT ["podshed"]
USER 65532:65532

FROM runtime AS argocd
USER 0
RUN command -v git || (apt-get update && apt-get install -y --no-install-recommends git && rm -r /var/lib/apt/lists/*)
COPY --from=tools /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/
COPY deploy/argocd/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
ENV HOME=/tmp
USER 999:999
COPY --from=source /opt/podshed/src /opt/podshed/src

FROM runtime AS podshed
COPY --from=source /opt/podshed/src /opt/podshed/src
