// Prints, as JSON, what the engine of Chrome's DevTools makes of a file of trace events.
import process from "node:process";
import { analyzeTrace } from "@paulirish/trace_engine/analyze-trace.mjs";

const { data } = (await analyzeTrace(process.argv[2])).parsedTrace;
const threads = [];
for (const [pid, { threads: ofProcess }] of data.Renderer.processes) {
  for (const [tid, { name, entries }] of ofProcess) {
    const events = [];
    for (const entry of entries) {
      const node = data.Renderer.entryToNode.get(entry);
      if (node) {
        events.push({ ...entry, self_us: node.selfTime, parent: node.parent?.entry.name });
      }
    }
    threads.push({ pid, tid, name, command: data.Meta.processNames.get(pid)?.args.name, events });
  }
}
process.stdout.write(JSON.stringify(threads));
