apiVersion: v1
kind: Secret
metadata:
    name: db
    namespace: apps
stringData:
    password: ENC[AES256_GCM,data:oyA8VHc3VCEyFnPYvd9u5b18WTnE,iv:rd9g+UrXe34TGM2GOu6LrLEm7JLSijPpZ1/t/FS4C88=,tag:3KIPspGwP6atUAmV9CVNLQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA2b0cvVUpoRlk1QUJoVmlJ
            eTF5T1RFZ2laam5zMWo3c2V3dmsvclNMb2pBCmE4K1FWOUlJdCtLL1A1NEpPYmZN
            RXpVbGNGMUxIcDZOaEpiV0NHMGlScTgKLS0tIHJlKy9aa29HaWs2blBFQ09TRFR4
            RG5DdmJ4NTdhckxOQ3pmL012TmVjTk0KnAvMz4SPoxS5ZfbgrQrRS2/aUiNdQyce
            U5RKSyXlcmVOKGcQP5nETXs516ypiZt1WPD/N/99ejqaNjXRBVPaew==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:v4CnJlQoMCYov5kAY4o3IcH0jkA6gDTl+o+a2sHeB74O+1aCEEI3QndchvnbggSNNxqo0Zlf69hw3jw1eAsFsWi1WyOzWo0hXeRYbX3cjHDb4ySXaE9M78/6BU3/ShtskZlre9cQYkLId005UiX36F0/SqATDmUAzI+A1x7VOSU=,iv:gPsw4ffY4rF4pZv5rKYrGtS3GM6T6KqQQcwYG2qvQ2A=,tag:HIx++MpJ9q3NbkZ44KXvSg==,type:str]
    version: 3.13.2
