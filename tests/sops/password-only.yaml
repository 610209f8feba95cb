user: admin
password: ENC[AES256_GCM,data:d6uhEqt3eeioP5q5hNoslINan1KU,iv:se4gD5joaxhf5ayHuItpDG/NK0bkic26C9jdl2zPWrU=,tag:aGtDK+UclPgM7LHR2ZaXjg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBnZHpVdWloeW9UKytueTUr
            NVJzRGU1QkprS3pFaXQrTTdzZm1JRXo2aDJjCmxjWEthV0JFTGFxT3NXdEtuWGJY
            QWNFN2w2MHlnSjlxQWVzN1pNMmRpd1UKLS0tIFNEeVMyOGdxSXh4V09oREI4d1NR
            eEtsQzhycVJzR3RFc2xJdllCK0YyTW8KGCGpQgnjC4IVKBg/WtOrxmJuOf4AMyil
            GycdlRmzixgYfHz+haV3QKOBEcaV0G8tcRu2pnYS+Iy319R6otepiw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    encrypted_regex: ^password$
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:JD8ceyzc4g0HWu52rfYIK8xP6ZjKABSNsDAY7LU646npoUxFHPHss2LcOJudsSdVFzfOtxqTqXIPtxYOgxC3EuH3E1ysKN531g5ihHKdK9wl3k52Xwl34jN3weplAGbXw+I5ftjC0M/eEYFM8rsh11WPVt18y4OxjbKkgJiHZ6Y=,iv:SpfONJfZ9KOotxjJvQjnqKjNfuc16Afy8YmCqM4cBuc=,tag:HXgdEkPCSFisAsse1TtXLg==,type:str]
    mac_only_encrypted: true
    version: 3.13.2
