// Two like functions, of which only `leaky` keeps its block.
const kept = [];
function leaky() { kept.push(Buffer.allocUnsafeSlow(200000)); }
function healthy() { [].push(Buffer.allocUnsafeSlow(20000)); }

function serve() {
  for (let i = 0; i < 20; i++) { leaky(); healthy(); }
  if (kept.length < 2000) setImmediate(serve);
}
serve();
