# The image's config. Beyond loopback the page and the API stay closed until a token has the read right.
listen: {grpc: "0.0.0.0:4317", http: "0.0.0.0:4318", web: "0.0.0.0:9464"}
data_dir: /var/lib/spantally/data
