# podshed fn broker --socket /run/podshed/broker.sock --config broker.yaml
allow:
  images: [registry.example/*]
  mountRoots: [/builds]
projects:
  platform:
    images: [registry.example/*, ghcr.io/kptdev/*]
    network: true
secrets:
  - name: GIT_TOKEN
    file: /secrets/git/token
    images: [registry.example/fetch-git]
    projects: [platform]
warm: [registry.example/set-team:1]
pullSecrets: [registry-example]
