text: Hello World
empty: ""
nothing: null
"yes": true
"no": false
zero: 0
three: 3
half: 0.5
million: 1000000
huge: 1e21
tiny: 0.0000001
words: [b, a, c, a]
mixed: [1, two, null, true, [x], {k: v}]
none: []
blank: {}
map: {b: 1, a: {x: 1, z: null}, a10: x, a2: "", a_: false, aB: [1]}
other: {a: {x: 2, w: 3, z: 4}, b: 0, a2: set, a_: true, c: null}
tables: {name: top, list: [{a: 1}, {a: 2, sub: {b: 1.5}}], inner: {"a key": "x\ty", deep: {v: [1, two]}}}
lines: "one\ntwo\n"
long: The quick brown fox jumps over the lazy dog, and then it jumps over the lazy dog once more, to be sure
unicode: "héllo wörld ✓ 😀"
