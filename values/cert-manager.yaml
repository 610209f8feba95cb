# cert-manager issues the certificate and injects its CA.
certificates: cert-manager
