"""./dev vm: a stock Debian, with systemd and cgroup v2, in a virtual machine that has no network."""
