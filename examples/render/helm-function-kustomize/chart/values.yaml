greeting: Hello
image: busybox:1.37-musl
