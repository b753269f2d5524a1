// The explorer in a notebook, where Python computes the view for each state.

// All explorers on a page share one Plotly. Each asks for it, since any one kernel may be gone, and
// a kernel answers only the first request with this `pageId`.
const plotlyLoader = (globalThis[Symbol.for("apriori-numba.plotly")] ??= { pageId: `${Math.random()}`, isReceived: false, ...Promise.withResolvers() });

async function importPlotly(source) {
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  try {
    return (await import(url)).default;
  } finally {
    URL.revokeObjectURL(url);
  }
}

function loadPlotly(channel) {
  if (!plotlyLoader.isReceived) {
    // The listener outlives the view, which may be removed before the only answer arrives.
    channel.on("msg:custom", ({ type }, buffers) => {
      if (type !== "plotly" || plotlyLoader.isReceived) return;
      plotlyLoader.isReceived = true;
      plotlyLoader.resolve(importPlotly(buffers[0]));
    });
    try {
      channel.send({ type: "plotly", pageId: plotlyLoader.pageId });
    } catch (error) {
      return Promise.reject(error); // The kernel is gone. The table can still be shown.
    }
  }
  return plotlyLoader.promise;
}

export default {
  async render({ model, el }) {
    const channel = await model.widget_manager.get_model(model.get("_channel").replace("IPY_MODEL_", ""));
    const viewId = Math.random();
    const layout = new Layout(el, model.get("spec"), {
      loadPlotly: () => loadPlotly(channel),
      requestView(state) {
        channel.set("state", state);
        channel.save_changes();
      },
      requestDownload: (state) => channel.send({ type: "download", viewId, state }),
    });
    const listeners = {
      "change:state": () => layout.renderState(channel.get("state")),
      "change:view": () => layout.renderView(channel.get("view")),
      "msg:custom": (reply, buffers) => reply.viewId === viewId && layout.saveCsv(buffers[0]),
    };
    for (const entry of Object.entries(listeners)) channel.on(...entry);
    layout.renderState(channel.get("state"));
    layout.renderView(channel.get("view"));
    return () => {
      for (const entry of Object.entries(listeners)) channel.off(...entry);
      layout.close();
    };
  },
};
