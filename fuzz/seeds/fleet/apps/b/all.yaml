apiVersion: v1
kind: ConfigMap
metadata: {name: b}
data: {a: "${name:0:3} ${name/-/_} ${name%%-*} ${other:=x} ${name^^} ${#name} $${name}"}
