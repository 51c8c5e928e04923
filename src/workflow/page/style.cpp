#include "workflow/page/template.h"

namespace burnish {

std::string_view page_style() {
  return R"css(
:root {
  color-scheme: light dark;
  --paper: #faf8f5; --card: #fff; --ink: #211d19; --quiet: #6b635a; --line: #e7e1d9; --faint: #f4f0ea;
  --engine: #b4590c; --onnx: #2f6b9e; --good: #26734a; --bad: #b3342b; --caution: #8a6200; --grey: #bdb4a8;
  --mono: ui-monospace, "SF Mono", Menlo, "DejaVu Sans Mono", Consolas, monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --paper: #151311; --card: #1e1b18; --ink: #efe9e1; --quiet: #a69d91; --line: #35302a; --faint: #27231f;
    --engine: #f0a050; --onnx: #7db4e4; --good: #6fc796; --bad: #f28b80; --caution: #e5c05c; --grey: #675f55;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--paper); color: var(--ink); font: 15px/1.55 Inter, system-ui, sans-serif; }
main { max-width: 62rem; margin: 0 auto; padding: 2.2rem 1.4rem 4rem; overflow-wrap: anywhere; }
h1, h2, h3, p, ul, dl, dd, figure, pre { margin: 0; }
h1 { font-size: clamp(1.6rem, 4.6vw, 2.4rem); line-height: 1.15; letter-spacing: -.02em; margin: 1.1rem 0 .5rem; }
h2 { font-size: 1.15rem; letter-spacing: -.01em; margin: 2.6rem 0 .7rem; }
h3 { font-size: .95rem; }
code, pre { font-family: var(--mono); font-size: .9em; }
code, q { unicode-bidi: isolate; }
ul { padding-left: 1.2rem; }
li + li { margin-top: .3rem; }
.quiet, th, dt, figcaption { color: var(--quiet); font-weight: 400; }
.subject { display: flex; flex-wrap: wrap; gap: 0 .8rem; align-items: baseline; }
.brand { color: var(--engine); font-weight: 700; font-size: .8rem; letter-spacing: .12em; text-transform: uppercase; }
.detail { font-size: 1.05rem; color: var(--quiet); }
.detail code { color: var(--ink); font-weight: 700; }
.card, .tile { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.card { padding: 1rem 1.2rem; min-width: 0; }
.stack, .columns { display: grid; gap: .8rem; }
.stack { grid-template-columns: minmax(0, 1fr); }
.columns { grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); align-items: start; }
.warnings { margin-top: 1.2rem; border-left: 4px solid var(--caution); }
.warnings h3, .catch { color: var(--caution); }

.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .8rem; margin: 1.4rem 0 .8rem; }
.tile { padding: .8rem 1rem; font-size: .85rem; }
.tile b { display: block; font-size: 1.55rem; line-height: 1.3; letter-spacing: -.02em; }
.tile dd span { color: var(--quiet); }

svg { display: block; width: 100%; height: auto; font-size: 12px; }
.narrow { display: none; max-width: 28rem; margin: 0 auto; }
svg text { fill: var(--quiet); }
svg .middle { text-anchor: middle; }
svg .end { text-anchor: end; }
svg .lossless { fill: var(--faint); }
svg .over { fill: var(--bad); opacity: .07; }
svg .grid { stroke: var(--line); }
svg .edge { stroke: var(--grey); }
svg .leader { stroke: var(--quiet); stroke-width: .8; }
line.budget { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 5 4; }
text.budget { fill: var(--bad); font-weight: 600; }
.engine { --own: var(--engine); }
.onnx { --own: var(--onnx); }
.mark circle { fill: var(--card); stroke: var(--own); stroke-width: 1.8; }
.mark.ok circle { fill: var(--own); stroke: var(--card); stroke-width: 1; }
.mark.best circle { stroke: var(--own); stroke-opacity: .28; stroke-width: 7; }
.mark .label { font-family: var(--mono); paint-order: stroke; stroke: var(--card); stroke-width: 3; stroke-opacity: .75; }
.mark.ok .label { fill: var(--ink); }
.mark.best .label { fill: var(--own); font-weight: 700; }
.key { display: flex; flex-wrap: wrap; gap: .1rem 1.2rem; font-size: .85rem; }
.key i { display: inline-block; width: .65rem; height: .65rem; margin-right: .4rem; border-radius: 50%; background: var(--own); }
.key .hollow { background: none; border: 2px solid var(--quiet); }

table { width: 100%; border-collapse: collapse; font-size: .92rem; }
th { font-size: .8rem; text-align: left; }
th, td { padding: .45rem .5rem; vertical-align: baseline; }
td { border-top: 1px solid var(--line); }
th:first-child, td:first-child { padding-left: 0; }
th:last-child, td:last-child { padding-right: 0; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.gauge { width: 17%; }
.bar { height: .55rem; min-width: 2px; border-radius: 2px; background: var(--grey); }
.best .bar { background: var(--own); }
.candidates td { white-space: nowrap; }
.candidates .best .name code { color: var(--own); }
.candidates .best .name code, .candidates .best .number { font-weight: 700; }
.candidates .about td { border: 0; padding-top: 0; white-space: normal; font-size: .85rem; color: var(--quiet); }
.candidates tr:first-child td { padding-bottom: .05rem; }
.reason, .fact { display: block; }
.reason { color: var(--ink); }
.tag { padding: .05rem .5rem; border: 1px solid var(--line); border-radius: 1rem; font-size: .75rem; color: var(--quiet); }
.best .tag { border-color: var(--own); color: var(--own); }
td.ok { color: var(--good); }
td.rejected, td.failed { color: var(--bad); }
td.unverified { color: var(--caution); }
.profile td { padding-block: .3rem; }
.flips td + td, .flips th + th { width: 26%; }
.answers { table-layout: fixed; }
.answers pre { margin: 0; unicode-bidi: isolate; overflow-wrap: anywhere; }
.kept td:first-child { width: 42%; }
.kept th { white-space: normal; overflow-wrap: normal; }
.scroll { overflow-x: auto; overflow-wrap: normal; }
.long { max-height: 26rem; overflow-y: auto; }

summary { cursor: pointer; }
summary code { font-weight: 700; }
details p + p { margin-top: .3rem; }
details h3 { margin: 1.1rem 0 .2rem; }
details pre { margin-top: .6rem; }
.part { padding: .8rem 1.2rem; min-width: 0; border: 1px solid var(--line); border-radius: 10px; background: var(--faint); }
.part h2 { font-size: 1rem; margin: 1.3rem 0 .5rem; }
.facts + figure { margin-top: .8rem; }
.meter { margin: .9rem 0 .3rem; background: var(--line); border-radius: 2px; }
.meter .bar { background: var(--own); }
.split { display: flex; gap: 3px; margin: .8rem 0; }
.split div { height: .55rem; border-radius: 2px; background: var(--grey); }
.split div:last-child { background: var(--good); }
pre { white-space: pre-wrap; line-height: 1.6; }
pre code { user-select: all; font-size: inherit; }
.facts { display: grid; grid-template-columns: 9rem minmax(0, 1fr); gap: .3rem 1rem; }

@media (max-width: 44rem) {
  main { padding: 1.4rem .8rem 3rem; }
  .card, .part { padding: .8rem; }
  .wide, .candidates thead, .gauge { display: none; }
  .narrow, .candidates, .candidates tbody { display: block; }
  .candidates tbody { padding: .6rem 0; }
  .candidates tbody + tbody { border-top: 1px solid var(--line); }
  .candidates tr { display: flex; flex-wrap: wrap; gap: .2rem 0; }
  .candidates td { border: 0; padding: 0; }
  .candidates .name { width: 72%; white-space: normal; }
  .candidates .status { width: 28%; text-align: right; }
  .candidates .number { width: 25%; text-align: left; }
  .candidates .number::before { content: attr(data-name); display: block; font-size: .72rem; font-weight: 400; color: var(--quiet); }
  .facts { display: block; }
  .facts dd + dt { margin-top: .6rem; }
}
@media print {
  .long { max-height: none; }
  .card { break-inside: avoid; }
  * { print-color-adjust: exact; }
}
)css";
}

}  // namespace burnish
