#!/bin/sh
# Adds a ResourceQuota for as many pods as data.pods says.
set -eu
cat >/tmp/input
pods=$(sed -n '/^functionConfig:/,$ s/.*pods: "*\([0-9]*\).*/\1/p' /tmp/input)
cat >/tmp/quota <<END
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: pods
  spec:
    hard:
      pods: "${pods:?the function needs data.pods}"
END
sed -e 's/^items: \[\]$/items:/' -e '/^items:/r /tmp/quota' /tmp/input
