# What podshed needs from the API server's audit log. If you have a policy already, put this rule first
# in it, and don't omit the stages ResponseStarted and ResponseComplete.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Metadata
    omitStages: [RequestReceived]
    resources:
      - group: ""
        resources: [pods/exec, pods/attach, pods/ephemeralcontainers]
