"""The report's style sheet."""

STYLE = """
:root { color-scheme: light dark; --page: #fff; --ink: #1c2330; --soft: #5b6575; --line: #dde1e8;
  --panel: #f5f6f9; --accent: #2459c9; --missed: #b3261e; --alarm: #8a5a00; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171d; --ink: #e4e8ef; --soft: #9aa4b5; --line: #303743; --panel: #1d222b;
    --accent: #84adff; --missed: #ff9a91; --alarm: #edc065; }
}
body { max-width: 76rem; margin: 0 auto; padding: 2rem 1.25rem 4rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
h1 { margin: 0; font-size: 1.7rem; }
h2 { margin: 3rem 0 1rem; font-size: 1.25rem; }
h2 small { margin-left: .4rem; font-weight: 400; font-size: .95rem; }
p, small, figcaption, thead { color: var(--soft); }
p, h2 { overflow-wrap: anywhere; }
.warning { margin: .3rem 0; padding-left: .6rem; border-left: 3px solid var(--alarm); color: var(--ink); }
a { color: var(--accent); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .85rem; }
th, td { padding: .35rem .5rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap; font-variant-numeric: tabular-nums; }
th { font-weight: 500; }
tr > :first-child { padding-left: 0; text-align: left; }
.pair { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: flex-start; }
.pair .scroll { flex: 1 1 44rem; }
figure { margin: 0; width: 19rem; }
figcaption { font-size: .8rem; text-align: center; }
svg text { fill: var(--soft); font-size: 11px; text-anchor: middle; }
svg .tick { text-anchor: end; }
svg .auc { fill: var(--ink); font-size: 15px; font-weight: 600; }
.grid { fill: none; stroke: var(--line); }
.chance { stroke: var(--soft); stroke-dasharray: 3 4; }
.curve { fill: none; stroke: var(--accent); stroke-width: 2; stroke-linejoin: round; }
.area { fill: var(--accent); opacity: .1; }
circle { fill: var(--missed); stroke: var(--page); stroke-width: 1.5; }
details { margin-top: 1rem; }
summary { cursor: pointer; font-weight: 600; }
article { margin: .6rem 0; padding: .6rem .8rem; border-radius: 6px; background: var(--panel); }
article small { overflow-wrap: anywhere; }
article b { margin-right: .5rem; font-size: .85rem; }
.missed { color: var(--missed); }
.alarm { color: var(--alarm); }
pre { max-height: 11rem; margin: .3rem 0 0; overflow: auto; white-space: pre-wrap;
  overflow-wrap: anywhere; font: .82rem/1.45 ui-monospace, monospace; }
pre + pre { color: var(--soft); }
"""
