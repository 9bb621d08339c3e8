FROM busybox:1.37-musl
COPY --chmod=755 set-team /set-team
ENTRYPOINT ["/set-team"]
