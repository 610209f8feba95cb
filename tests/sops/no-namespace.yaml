apiVersion: v1
kind: Secret
metadata:
    name: cache
stringData:
    password: ENC[AES256_GCM,data:QoVjLECC4XpjoPp1TMcxFpUQ8fjl,iv:FYev6IHjMf/TZ9iUi2H95MYZSd23qdO2ZNYzCM4w0QQ=,tag:KHQ2ygaSIUis9wm52C4GPA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA4bFY1ZWs5bmZMaGpjT0tz
            T3h2SGxPSC9xRyt6TzFId1VUb3J2WGk4dldvCklEelRLS21uSHJKUTM3MjhSbWVR
            Z3Y2dlNkWExQK1B1RjNvcTVuSUx2SEEKLS0tIFZHN0NrOExMVmVsV0FmcUo2L0tr
            Kzd1b1hYQW5GZkRVdjA4MkUxYU1xMTAKEugb310LPaz6xVWbULvWseuYaEgmJ0ec
            BsdudbJvvat7YiyevK5gyn6CUESN80peZqF0OKtxiygkovH96ucvtA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2027-01-04T22:13:54Z"
    mac: ENC[AES256_GCM,data:g2GhiPNme6t9Yz68zjWdAoG0T82rqbeQ1YZpr/sPQFmB5ycJ5QXzS4f4FTmHQWzHDLh1i7HIgB3thgg47gnUijiDmK2l1EcBM0n8y0t2Sbgc0RIu0aAPGI5vxziUmjZQPsnjpnmh6tm2RfHpuKQEqhMmmyH5lyA6XPQyY2KeqEc=,iv:wkpFfNYB2L5c6ve7+t/lR904wPHji8AdV6pUes/NIhw=,tag:+5Mmt6h2LMg5dkn4Hhq4lw==,type:str]
    version: 3.13.2
