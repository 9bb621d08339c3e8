"""A broker's variables and default helper, apart from its settings so that `--help` imports little."""

HELPER_IMAGE = "docker.io/library/busybox:1.37.0-musl"

# Each flag of `podshed fn`, and its variable.
VARIABLES = {
    "namespace": "PODSHED_FUNCTION_NAMESPACE",
    "config": "PODSHED_FUNCTION_CONFIG",
    "cpu": "PODSHED_FUNCTION_CPU",
    "memory": "PODSHED_FUNCTION_MEMORY",
    "timeout": "PODSHED_FUNCTION_TIMEOUT",
    **{
        flag: f"PODSHED_{flag.upper()}"
        for flag in (
            *("helper_image", "pull_secret", "insecure_registry", "lend_credentials", "max_pods"),
            *("allow_image", "allow_network", "allow_root", "allow_env", "mount_root"),
            *("warm", "spares", "idle"),
        )
    },
}
