// The page's side of the worker in which photos are analysed, so that the page stays responsive.

const TASKS = new URL("analysis/worker.js", import.meta.url);

// A worker inherits the page's content security policy only if it starts from a blob. It is a classic
// worker, because LiteRT.js calls importScripts. Its tasks take turns, since they share the networks.
const START = `
  let turn;
  onmessage = ({ data: [task, argument], ports: [port] }) => {
    turn = Promise.resolve(turn)
      .then(() => import(${JSON.stringify(TASKS)}))
      .then(async ({ tasks }) => port.postMessage({ result: await tasks[task](argument) }))
      .catch((error) => port.postMessage({ error: { name: error.name, message: error.message } }));
  };`;

export class Analyser {
  #worker = new Worker(URL.createObjectURL(new Blob([START], { type: "text/javascript" })));

  /** Runs one of the tasks of analysis/worker.js. */
  ask(task, argument) {
    const { port1, port2 } = new MessageChannel();
    this.#worker.postMessage([task, argument], [port2]);
    return new Promise((resolve, reject) => {
      port1.onmessage = ({ data }) => {
        port1.close();
        return data.error ? reject(data.error) : resolve(data.result);
      };
    });
  }

  close() {
    this.#worker.terminate();
  }
}
