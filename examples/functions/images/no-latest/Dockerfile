FROM busybox:1.37
COPY function.sh /function.sh
ENTRYPOINT ["/function.sh"]
