#include "workflow/page/template.h"

namespace burnish {

std::string_view findings_template() {
  return R"html(<h2>{% if page.has_parts %}The whole model{% else %}Candidates{% endif %}</h2>
<div class="card"><table class="candidates">
<thead><tr><th>Name<th>Status<th class="number">Loss<th class="number">Latency<th class="gauge">
<th class="number">Speed-up<th class="number">Size</thead>
{% for c in candidates %}
<tbody class="{% if c.runtime == "burnish" %}engine{% else %}onnx{% endif %}{% if c.name == best %} best{% endif %}">
<tr><td class="name"><code>{{ c.name }}</code>{% if c.name == best %} <span class="tag">best</span>{% endif %}
{% if c.name == baseline %} <span class="tag">baseline</span>{% endif %}
<td class="status {{ c.status }}">{{ c.status }}
<td class="number" data-name="Loss">{% if c.emulated and c.loss != null %}<span class="tag">emulated</span> {% endif %}{{ as_loss(c.loss) }}
<td class="number" data-name="Latency">{{ as_latency(c.latency_ms) }}
<td class="gauge">{% if c.latency_ms %}<div class="bar" style="width: {{ as_share(c.latency_ms / page.slowest) }}"></div>{% endif %}
<td class="number" data-name="Speed-up">{{ as_times(c.speedup) }}
<td class="number" data-name="Size">{{ as_size(c.size_bytes) }}
<tr class="about"><td colspan="7">{% if c.method %}{{ c.method }}{% else %}{{ c.precision }}{% endif %},
on {% if c.runtime == "burnish" %}the engine{% else %}ONNX Runtime{% endif %}
{% if length(c.files) > 0 %} · written as <code>{{ join(c.files, ", ") }}</code>{% endif %}
{% for fact in c.page.facts %}<span class="fact">{{ fact.label }}: {{ fact.words }}</span>{% endfor %}
{% if c.reason and c.reason != absence %}<span class="reason">{{ c.reason }}</span>{% endif %}
</tbody>
{% endfor %}
</table></div>

{% if not page.has_parts %}
{% if length(page.lossy) > 0 %}
<h2>What a lower precision changes</h2>
<div class="stack">
{% for place in page.lossy %}{% set c = at(candidates, place) %}
<details class="card {% if c.runtime == "burnish" %}engine{% else %}onnx{% endif %}"{% if c.name == best %} open{% endif %}>
<summary><code>{{ c.name }}</code> <span class="quiet">· {{ c.status }} · {% if c.emulated %}emulated {% endif %}loss {{ as_loss(c.loss) }}
{% if length(c.kept) > 0 %} · {{ length(c.kept) }} kept in fp32{% endif %}</span></summary>
{% if c.share_in_precision != null %}
<div class="meter"><div class="bar" style="width: {{ as_share(c.share_in_precision) }}"></div></div>
<p>{{ as_share(c.share_in_precision) }} of the matmul weights are in {{ c.precision }}.</p>
{% endif %}
{% if c.meaning.accuracy or c.meaning.neighbours or c.meaning.flips or c.meaning.perplexity %}<h3>What the loss means</h3>{% endif %}
{% if c.meaning.perplexity %}{% set m = c.meaning.perplexity %}
<p>On {{ m.of }} tokens its perplexity is <b>{{ as_figure(m.after) }}</b>, and the baseline's is {{ as_figure(m.before) }}.
Its likeliest next token is the baseline's at <b>{{ as_share(c.meaning.top1_agreement) }}</b> of them.</p>
{% endif %}
{% if c.meaning.accuracy %}{% set m = c.meaning.accuracy %}
<p>On {{ m.of }} labelled samples its accuracy is <b>{{ as_share(m.after) }}</b>, and the baseline's is {{ as_share(m.before) }}.</p>
{% endif %}
{% if c.meaning.neighbours %}{% set m = c.meaning.neighbours %}
<p><b>{{ as_share(m.kept) }}</b> of a query's ten best matches stay among its ten best, over {{ m.queries }} queries
that each choose among {{ m.among }}.</p>
{% endif %}
{% if c.meaning.flips %}{% set m = c.meaning.flips %}
<p><b>{{ m.count }}</b> of {{ m.of }} labels changed.</p>
{% if length(m.examples) > 0 %}
<table class="flips"><tr><th>Sample<th>Baseline<th>Now
{% for flip in m.examples %}
<tr><td>{% if flip.text %}<q>{{ flip.text }}</q>{% else %}Number {{ flip.sample }}{% endif %}
<td><code>{{ flip.before }}</code><td><code>{{ flip.after }}</code>
{% endfor %}
</table>
{% endif %}
{% endif %}
{% if length(c.kept) > 0 %}
<h3>Kept in fp32</h3>
<div class="long"><table class="kept"><tr><th>Layer or node<th>Why<th class="number">Loss if lowered alone
{% for part in c.kept %}
<tr><td><code>{{ part.name }}</code><td class="quiet">{{ part.reason }}<td class="number">{{ as_loss(part.loss) }}
{% endfor %}
</table></div>
{% endif %}
</details>
{% endfor %}
</div>
{% endif %}

{% if length(page.answered) > 0 %}
<h2>Answers side by side</h2>
<div class="stack">
{% for place in page.answered %}{% set c = at(candidates, place) %}
<details class="card"{% if c.name == best %} open{% endif %}>
<summary><code>{{ c.name }}</code> <span class="quiet">· the start of each greedy answer</span></summary>
<table class="answers"><tr><th>Prompt<th>Baseline<th>Now
{% for answer in c.page.answers %}
<tr><td><q>{{ answer.prompt }}</q><td><pre>{{ join(answer.before, "\n") }}</pre><td><pre>{{ join(answer.after, "\n") }}</pre>
{% endfor %}
</table>
</details>
{% endfor %}
</div>
{% endif %}

{% if length(page.profiled) > 0 %}
<h2>Time by operator</h2>
<div class="columns">
{% for place in page.profiled %}{% set c = at(candidates, place) %}{% set longest = first(c.profile) %}
<div class="card {% if c.runtime == "burnish" %}engine{% else %}onnx{% endif %}{% if c.name == best %} best{% endif %}">
<h3><code>{{ c.name }}</code> <span class="tag">{% if c.name == best %}best{% else %}baseline{% endif %}</span></h3>
<table class="profile">{% set shown = 8 %}{% set rest_ms = 0.0 %}{% set rest_share = 0.0 %}
<tr><th>Operator<th class="number">Calls<th class="number">Time<th class="gauge"><th class="number">Share
{% for row in c.profile %}
{% if loop.index >= shown %}{% set rest_ms = rest_ms + row.ms %}{% set rest_share = rest_share + row.share %}{% else %}
<tr><td>{{ row.operator }}<td class="number quiet">{{ as_number(row.calls) }}<td class="number">{{ as_latency(row.ms) }}
<td class="gauge">{% if row.share > 0 %}<div class="bar" style="width: {{ as_share(row.share / longest.share) }}"></div>{% endif %}
<td class="number">{{ as_share(row.share) }}
{% endif %}
{% endfor %}
{% if length(c.profile) > shown %}
<tr class="quiet"><td>{{ length(c.profile) - shown }} more<td><td class="number">{{ as_latency(rest_ms) }}<td class="gauge">
<td class="number">{{ as_share(rest_share) }}
{% endif %}
</table>
</div>
{% endfor %}
</div>
{% endif %}

{% if split %}
<h2>How the samples were split</h2>
<div class="card">
<p>No sample is in two groups, so nothing was tuned on the samples that the loss comes from.</p>
<div class="split"><div style="flex: {{ split.calibration }}"></div><div style="flex: {{ split.selection }}"></div>
<div style="flex: {{ split.held_out }}"></div></div>
<dl class="facts">
<dt>Calibration<dd><b>{{ split.calibration }}</b> samples set the ranges and the rounding
<dt>Selection<dd><b>{{ split.selection }}</b> choose which layers stay in fp32
<dt>Held out<dd><b>{{ split.held_out }}</b> measure the loss of each lower precision
</dl>
</div>
{% endif %}

{% if rewrite %}
<h2>What was rewritten</h2>
<dl class="card facts">
<dt>Nodes<dd>{{ rewrite.nodes_before }}{% if rewrite.nodes_after %}, and {{ rewrite.nodes_after }} once simplified{% endif %}
{% if rewrite.fused %}<dt>Fused{% for name, count in rewrite.fused %}{% if loop.is_first %}<dd>{% else %}, {% endif %}
{{ count }} {{ name }}{% endfor %}{% endif %}
{% for m in rewrite.near_matches %}<dt>Not fused<dd>{{ m.pattern }}, at <code>{{ m.node }}</code>: {{ m.reason }}{% endfor %}
{% for name in rewrite.missing_operators %}<dt>The engine lacks<dd>{{ name }}{% endfor %}
</dl>
{% endif %}

<h2>What was checked</h2>
<dl class="card facts">
{% if check.values_from %}
<dt>Right values<dd>From {{ check.values_from }}
<dt>Inputs<dd>{{ check.probes }} probes, and {{ check.samples }} samples out of {{ check.samples_from }}{% if split %}.
A lower precision runs on the held-out samples instead{% endif %}
{% endif %}
{% for o in outputs %}
<dt>Output<dd><code>{{ o.name }}</code> ({{ o.kind }}): {% if not o.counted %}its loss does not count{% else %}its loss is
{% if o.kind == "logits" %}the mean KL divergence,
{% else if o.kind == "scores" %}the mean squared error over the variance,
{% else if o.kind == "integers" %}the share that differ,
{% else %}half the squared relative error,
{% endif %}with a budget of {{ as_number(o.budget) }}{% endif %}
{% endfor %}
{% if page.caches > 0 %}<dt>Caches<dd>{{ page.caches }} outputs, whose loss does not count{% endif %}
{% for line in check.not_checked %}<dt>Not checked<dd>{{ line }}{% endfor %}
</dl>
{% endif %}
)html";
}

}  // namespace burnish
