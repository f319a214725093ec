// Each function is called once, and then dropped. With --expose-gc, later ones take its place.
for (let i = 0; i < 60; i++) {
  new Function(`return function f${i}() { return Buffer.allocUnsafeSlow(3000000); }`)()();
  if (i % 10 == 0) { gc(); gc(); }
}
