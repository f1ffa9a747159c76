// The App runs this file at its start. It puts our one component in the page's header, which is always there.
(() => {
  const { Operator, OperatorConfig, registerOperator, types } = window.__foo__;
  const { PluginComponentType, registerComponent } = window.__fop__;
  const { createElement, lazy, Suspense } = window.React;

  const COMPONENT = "LeafcurateReview";
  const here = document.currentScript.src;
  const Review = lazy(() => import(new URL("review.js", here)));
  const style = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL("review.css", here) });
  document.head.append(style);

  class ShowReview extends Operator {
    get config() {
      return new OperatorConfig({ name: "show_review", label: "Review", unlisted: true });
    }

    async resolvePlacement() {
      return new types.Placement(types.Places.HEADER_ACTIONS, {
        name: "ComponentView",
        options: { component: COMPONENT },
      });
    }
  }

  registerComponent({
    name: COMPONENT,
    type: PluginComponentType.Component,
    component: () => createElement(Suspense, { fallback: null }, createElement(Review)),
    activator: () => true,
  });
  registerOperator(ShowReview, "@leafcurate/review");
})();
