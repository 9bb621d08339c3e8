# Replaces entered pods in the namespace first-steps, and only marks all others. See docs/first-steps.md.
image:
  repository: podshed
witness:
  enabled: true
policy:
  rules:
    - {name: first-steps, match: {namespaces: [first-steps]}, action: evict, linger: 10s}
