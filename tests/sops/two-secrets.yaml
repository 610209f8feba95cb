apiVersion: v1
kind: Secret
metadata:
    name: db
    namespace: apps
stringData:
    password: ENC[AES256_GCM,data:4IoNpCGeEoIk+68GLtYRv+N22MOS,iv:dFQbQ845qq+SkzUKYhTznkTyH0BueGkorizSFJChXLU=,tag:ODmo+auzpqBSThZrklIbdA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA5UHpXbmZYS3ZDMGhGSFJG
            elZlYm5BVjE5YzhhSVBoNW9ORmh2ZHk3Y3l3ClB3UExYNERVMDNIYmxMajZ3bHlL
            dHc1aUM3TDJFSjg5ZlRaTVFOODV1VGsKLS0tIHhiR21NREJqRjlHalpwU1JzK0NK
            aHZJVGQ2MmxldHBzSk1xdTNGTFRzYVUKHi5HfcMOGfDSboqaSpcP8JfTfC2juDNJ
            VZIKiDIqEtT911qgYtm9R0NVi+YM6i52r2jNtzL4lrS09jUzdIAtPQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:FVdI11TCDsDykPhDrgS8bEyfoIEx1bRA0D+s2qGhla1wGzE/9O5Tkn7IluCkdBgW1Y3BVWxJph+4a4CDvMhqqH17nzSyKu1+9ksIhrJfbZUO+mMPVg22nqGcgUJrfd1cKO3lHS9o9jY9dMOaqqWgMkzYw6pLrEIN6wM+IY0dvuY=,iv:TRCwGQ61IbscEPOBYraH8Y8HQUL/JLotX2fxgFj+CUc=,tag:RP1FC/dyEzqzJ+v4uemj8g==,type:str]
    version: 3.13.2
---
apiVersion: v1
kind: Secret
metadata:
    name: cache
stringData:
    password: ENC[AES256_GCM,data:OHEdy/o9wYotJiHgGzbg8qcrXDM6,iv:cJFd2sxuND0L3vg87fDuHbHj6dbi9//WChRV+R9wzJ4=,tag:G/BQ28uu5/vejGDGIue2ew==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA5UHpXbmZYS3ZDMGhGSFJG
            elZlYm5BVjE5YzhhSVBoNW9ORmh2ZHk3Y3l3ClB3UExYNERVMDNIYmxMajZ3bHlL
            dHc1aUM3TDJFSjg5ZlRaTVFOODV1VGsKLS0tIHhiR21NREJqRjlHalpwU1JzK0NK
            aHZJVGQ2MmxldHBzSk1xdTNGTFRzYVUKHi5HfcMOGfDSboqaSpcP8JfTfC2juDNJ
            VZIKiDIqEtT911qgYtm9R0NVi+YM6i52r2jNtzL4lrS09jUzdIAtPQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:FVdI11TCDsDykPhDrgS8bEyfoIEx1bRA0D+s2qGhla1wGzE/9O5Tkn7IluCkdBgW1Y3BVWxJph+4a4CDvMhqqH17nzSyKu1+9ksIhrJfbZUO+mMPVg22nqGcgUJrfd1cKO3lHS9o9jY9dMOaqqWgMkzYw6pLrEIN6wM+IY0dvuY=,iv:TRCwGQ61IbscEPOBYraH8Y8HQUL/JLotX2fxgFj+CUc=,tag:RP1FC/dyEzqzJ+v4uemj8g==,type:str]
    version: 3.13.2
