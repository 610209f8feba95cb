apiVersion: ENC[AES256_GCM,data:X0o=,iv:ozHsRfJ/k4/vjv0OIyE2r8MHtbyGSBI206qDqZ3sZoI=,tag:IuO1sdggEOV6BXg8DFv5zg==,type:str]
kind: ENC[AES256_GCM,data:pUw5HXAv,iv:ISc20vDyijDh2gHqisSnc+80EGySdB2Ybf9RZQVhRh8=,tag:87cV6QEwbVFxOJjVJo3dTw==,type:str]
metadata:
    name: ENC[AES256_GCM,data:TOs=,iv:Gtb9lH27/PqvTNYFBRh1+QumrBQDWbpFwm2VDmhnq3w=,tag:0ng324inYQxGvhy8Ro6eXQ==,type:str]
    namespace: ENC[AES256_GCM,data:LqSJog==,iv:0CZzifa6+2k0E+1CL0sNZNzuKoqYpCY+dRXWL1hhlzM=,tag:ausBq0f6osyR1TvfMMNMcg==,type:str]
stringData:
    password: ENC[AES256_GCM,data:f9KfqOKmc5yD4zyo9nTx2T4cngqT,iv:Ifo2Uh12GXR3xMGAHBbmlBAp3QG65G/KMo3+UYUyrME=,tag:rQQf53Lo2HBD1JafkpUkKQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA4QUZ6WFJnTHpSUVNhOGQx
            RHpOVWFqRGhFeVVtRFJvNlpmOURDTER0cWpzCmJMd0prVnJ2S1hqeFlwSUhSUi9j
            MDRkZjMveXNlWnRRRzF2K0g4UTdacEUKLS0tIFJmZGY5RGxGRnp5c1V4UVlWQWxz
            ZXRKMGZZVnZuUERyVEpTK0hzSWpDSFEK67ZBfaj5d5JZKG6mDq6/HhbWW9WEtYq8
            a54Zz06y/Hm+3uJ535QFYg5Tw3eiYQ8bx/DbMVUKJcnQ9lk8GmjVyQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:kBB198yxk26TVZzuucE8YihXLFn7mkj02Lyi3x8gfpeerTPk9taLP44XL0VGwjXowfJZ9KUurrJHjB3WttKWlEpgfZcnwsgWe5uRwaPgnMY/vzRolceFYw4QJDDiLAAxnQ2xReoe+GqvG8dws09uKd0wXZXMJi2ycgsdDNC19Fc=,iv:VglXfpFOoHj6TiyEpTDUrtuAaSavMKT2+z5fSbqIUgc=,tag:pHtXEY2p9rNNh+blbrB8mA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.2
