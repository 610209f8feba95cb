# The operator writes its own certificate and patches its own caBundles.
certificates: operator
