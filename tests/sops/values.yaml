#ENC[AES256_GCM,data:IGX7EJykbmOp9J41yRneFAo7Q/aLcg==,iv:HPoi4qJzap9024kWeUcrIIMmD5p8zQedbRCqWz8zylA=,tag:DnppYW/ItywgG0D/N36ksw==,type:comment]
password: ENC[AES256_GCM,data:Q+Ri7E09MNJYtrMiQcVIKMTj/r6Y,iv:MLRcS2ZNi7dX70Wyq/PmrZGWGXwwssmVvbF96xrAyV8=,tag:25xt+IQacdDBs0cL9tDY+w==,type:str] #ENC[AES256_GCM,data:UJMk2GNCDdbgzJkM7jmswC6iK7N+iA==,iv:bPpAkD+VN/Rtt5VZ5CzNEU+/X5VDkFHHg7pl+tM0oFE=,tag:cCMk88npq1tyH9RZSmrSaA==,type:comment]
shared:
    port: ENC[AES256_GCM,data:vgmt2w==,iv:df0AbCbsrMvrMlUtSZCpz5lKlrWgmaVJWAKjOfTjf1c=,tag:JTY1jWIZE+d3cGSzx1nxDA==,type:int]
    ratio: ENC[AES256_GCM,data:i/9z,iv:zUqGJdAPFZeIfkdb8/9Av/WPp0Q/CkznJKIRBRQAB10=,tag:XYu/8kSxOIf8wlUs/sFJQQ==,type:float]
database:
    !!merge <<:
        port: ENC[AES256_GCM,data:Yieerg==,iv:U1kKh6/YpazskbGl8LlZu6FzPYEJMVCtNZ1VIYzzb4k=,tag:AP6d7faToHDpliCH4Z81/Q==,type:int]
        ratio: ENC[AES256_GCM,data:du3w,iv:3DoTR3m//WUwdhGdslpcvfecxD3H/RRdXN8uEjXFsRs=,tag:3B/32Y6HT1/iyRMoBIvP+Q==,type:float]
    ssl: ENC[AES256_GCM,data:DE7Iwg==,iv:2zNz4OmK5gonwFBdcagUIfpbc2DH/ksH/drVVVwBg7Q=,tag:OipT2DMlXnaasPvf6oNiVg==,type:bool]
    debug: ENC[AES256_GCM,data:VYGVyMY=,iv:H3sX0ZKW0+yX0a+NScXTLGerlCAoIcNTB7Ccf3YGo9M=,tag:kxF2e4LkjZ7JGuepQv3evQ==,type:bool]
    since: ENC[AES256_GCM,data:uNtI5NwILCgJ0g3mZg4v3z7DUtU=,iv:1t2WlbheZI24lyRZizKGDmXtvOEVACcyH2tdmiABZhs=,tag:F2Rs9TAxH+LsD+XQb97qZA==,type:time]
    answer: ENC[AES256_GCM,data:BI+m,iv:xMze7puAoMCI6x+8jUnOp5HaGVPkDUDpt+hI2Dp7ZLg=,tag:rYtmixfnMvCJFCtF7NTpRQ==,type:str]
    empty: ""
    nothing: null
    host_unencrypted: db.example.com
    weight_unencrypted: 0.25
hosts:
    - ENC[AES256_GCM,data:i8wlMh2X9oV1YVjjz+bBsQy/3zXb,iv:faqTIx++NS8wrmrHTCz6OkqPANKVC1FYSIKac95k52E=,tag:7q7ZNFH1MvSZmX24aELSiA==,type:comment]
    - ENC[AES256_GCM,data:ezgJ,iv:Hl4wKM7S5d64NZ6N/XtdiFjIEks+veZ8XX3sPoHMUF0=,tag:25nByc9vf72c5CDV0Vy7Jg==,type:str]
    - name: ENC[AES256_GCM,data:dEJc,iv:U7o5idRSNecLxfxBLiVNx0XA9kk/05q+8KrunbwQqpk=,tag:2GtdINMhP0zM66/wSifO+w==,type:str]
      text: ENC[AES256_GCM,data:cA53Big0unIchyQ5IRt8pNef0HrWvD7xjkp4Fw==,iv:yNE1DhbS+OyPmBgdgcRupAGNz/MYvVINIJzp9Fp26Sc=,tag:Zq+mEqZYqZXosrNzWLqYnw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxZFdUYWgveURUeitrZUJn
            VmZ2V1RPOUFhaVdQd3R0ek5ZZVdvVko0NTBvCnNwMTZtWGN5MTArdERtWFZBMVAz
            STNXWGt3UnlqSUQ0a0VUZU9POEx6d1kKLS0tIEJCL2REU250M3RnNHlIZGpZeFF1
            TWxBaWlyb3d0TEk1L3MwWnlLMnE0NzAKnqA9F9EYDhp13MCwCYLjjyKtx0u2FK7H
            sjMS07AbzH2U+IFXUTWiNSPz161IdWq/WlqRj1zCXFiazaYUywr0YQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBHcFNmck9pbEtCTkxpb1Bt
            Y1pUbkZhbUZVOFNuQWdiaW9oNkNaTjhWc1RnCmZhYkMvT09iQURoV1pDazY5YTdH
            SXpwZ0UwYmlFTVB5OC9haDZsQmNUZmcKLS0tIHhWMHk2d3NHbzR5S05SWDFneElR
            VTFPdWoxT0VCR3hoOWh6T2Jkdk05UWsKbPzOkKxYEAhKWx4gCpjrRGdeMeJMVuY7
            Q9jKLVCk4K96LOOv37YprA6iZM6AkqKiqC5bGvu1UQUwbnwzDKQqoQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1nzz0a7cgzq4crg0z9zvx2jsvp9g59zld7td2ar7kdwz4n245t5es5d727p
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:QxGpIqabqkMNKsmIOscNnCxm68r3VNRNOH4CIjb3fcaQ8EWPnVfkQxvLabI8G/yfpEoRrUByfc+hKx1TQqglC/FEFWASCP96PlP/YB+uk3cjIjjF7Pn+ir9xt/XojTnH/a1R4Vm4CNIS79PfO4Abl4VKIh12Fni7X33BZfyelSQ=,iv:y0FBJIZs6yuBb5QsQPEBUlpsIkUbqQkRqH8+aJPzfOY=,tag:4IX0zOSAN07EyLEE1RbJaw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.2
---
second: ENC[AES256_GCM,data:pzHf/8+X3gY=,iv:PQdFa7SK/CzkWUmOTFYGnqjgsDj516I1q/ngS1DjnCQ=,tag:So2FsSeC8hkzGaGEBQc80g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxZFdUYWgveURUeitrZUJn
            VmZ2V1RPOUFhaVdQd3R0ek5ZZVdvVko0NTBvCnNwMTZtWGN5MTArdERtWFZBMVAz
            STNXWGt3UnlqSUQ0a0VUZU9POEx6d1kKLS0tIEJCL2REU250M3RnNHlIZGpZeFF1
            TWxBaWlyb3d0TEk1L3MwWnlLMnE0NzAKnqA9F9EYDhp13MCwCYLjjyKtx0u2FK7H
            sjMS07AbzH2U+IFXUTWiNSPz161IdWq/WlqRj1zCXFiazaYUywr0YQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qdgulpxa8hlsp438754klmqzdj7nlvx0n3h7m8w86x2vnzcytvjsh7m72n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBHcFNmck9pbEtCTkxpb1Bt
            Y1pUbkZhbUZVOFNuQWdiaW9oNkNaTjhWc1RnCmZhYkMvT09iQURoV1pDazY5YTdH
            SXpwZ0UwYmlFTVB5OC9haDZsQmNUZmcKLS0tIHhWMHk2d3NHbzR5S05SWDFneElR
            VTFPdWoxT0VCR3hoOWh6T2Jkdk05UWsKbPzOkKxYEAhKWx4gCpjrRGdeMeJMVuY7
            Q9jKLVCk4K96LOOv37YprA6iZM6AkqKiqC5bGvu1UQUwbnwzDKQqoQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1nzz0a7cgzq4crg0z9zvx2jsvp9g59zld7td2ar7kdwz4n245t5es5d727p
    lastmodified: "2027-01-04T20:53:31Z"
    mac: ENC[AES256_GCM,data:QxGpIqabqkMNKsmIOscNnCxm68r3VNRNOH4CIjb3fcaQ8EWPnVfkQxvLabI8G/yfpEoRrUByfc+hKx1TQqglC/FEFWASCP96PlP/YB+uk3cjIjjF7Pn+ir9xt/XojTnH/a1R4Vm4CNIS79PfO4Abl4VKIh12Fni7X33BZfyelSQ=,iv:y0FBJIZs6yuBb5QsQPEBUlpsIkUbqQkRqH8+aJPzfOY=,tag:4IX0zOSAN07EyLEE1RbJaw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.2
