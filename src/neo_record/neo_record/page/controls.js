// The buttons and keys. Each press carries its time, so that the console can refuse a late one.
"use strict";

const BUTTONS = {
  toggle: "Start", success: "Success", failure: "Failure", discard: "Discard", restore: "Undo discard", tare: "Tare",
};

class Controls {
  constructor(box) {
    this.keys = [];
    this.buttons = Object.entries(BUTTONS).map(([action, text]) => {
      const label = new Text(text), hint = new Text();
      const button = el("button", { disabled: true }, label, el("small", {}, hint));
      button.onclick = (event) => {
        // With the focus, it would also be pressed by a pedal that types a space.
        button.blur();
        this.send(action, event);
      };
      box.append(button);
      return { action, button, label, hint };
    });
    addEventListener("keydown", (event) => this.press(event));
  }

  enable({ keys, buttons, state, sent_s }) {
    this.keys = keys;
    this.clockOffsetS = sent_s - performance.now() / 1000;
    for (const { action, button, label, hint } of this.buttons) {
      button.disabled = state === "NO RECORDER";
      hint.data = buttons[action];
      if (action === "toggle") label.data = state === "RECORDING" ? "Stop" : "Start";
    }
  }

  disable() {
    this.clockOffsetS = null;
    for (const { button } of this.buttons) button.disabled = true;
  }

  // A pedal types into whichever window is in front.
  press(event) {
    const key = event.key === "Enter" ? "\n" : event.key.toLowerCase();
    if (!this.keys.includes(key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) this.send(key, event);
  }

  send(key, event) {
    if (this.clockOffsetS == null) return;
    const body = JSON.stringify({ key, at_s: event.timeStamp / 1000 + this.clockOffsetS });
    fetch("data/key", { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(showUnknown);
  }
}
