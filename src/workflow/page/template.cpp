#include "workflow/page/template.h"

namespace burnish {

std::string_view page_template() {
  return R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Burnish: {{ model }}</title>
<style>{{ markup.style }}</style>
</head>
<body>
<main>
<header>
<p class="subject"><span class="brand">Burnish</span> <bdi>{{ model }}</bdi>
<span class="quiet">{% if architecture %}{{ architecture }} · {% endif %}{% if task %}{{ task }} · {% endif %}
{{ target }}{% if revision %} · {{ revision }}{% endif %}</span></p>
<h1{% if page.has_catch %} class="catch"{% endif %}>{{ page.headline }}</h1>
<p class="detail">{% if best %}<code>{{ best }}</code> {% endif %}{{ page.detail }}</p>
</header>
{% if length(warnings) > 0 %}
<div class="card warnings"><h3>Warnings</h3><ul>{% for line in warnings %}<li>{{ line }}{% endfor %}</ul></div>
{% endif %}

{% for place in page.winner %}{% set c = at(candidates, place) %}{% set base = page.baseline %}
<dl class="tiles">
{% if c.latency_ms %}
<div class="tile"><dt>Latency<dd><b>{{ as_latency(c.latency_ms) }}</b>
<span>{% if c.speedup and best != baseline %}from {{ as_latency(base.latency_ms) }}{% else if page.has_parts %}a call of each part{% else %}a call{% endif %}</span></div>
{% endif %}
{% if c.loss != null %}
<div class="tile"><dt>{% if c.emulated %}Emulated loss{% else %}Loss{% endif %}<dd><b>{{ as_loss(c.loss) }}</b>
<span>{% if not c.page.lossy %}lossless{% else if c.budget %}{{ as_share(c.loss / c.budget) }} of the budget{% endif %}</span></div>
{% endif %}
{% if c.page.picture_loss %}
<div class="tile"><dt>{% if c.emulated %}Emulated picture{% else %}Picture{% endif %}'s loss<dd><b>{{ c.page.picture_loss }}</b>
<span>{{ page.picture }}</span></div>
{% endif %}
{% if c.tokens_per_second and c.tokens_per_second.decoding %}
<div class="tile"><dt>Tokens a second<dd><b>{{ as_figure(c.tokens_per_second.decoding) }}</b>
<span>{{ as_figure(c.tokens_per_second.prompt) }} in a prompt</span></div>
{% endif %}
{% if c.meaning.perplexity %}
<div class="tile"><dt>Perplexity<dd><b>{{ as_figure(c.meaning.perplexity.after) }}</b>
<span>from {{ as_figure(c.meaning.perplexity.before) }}</span></div>
<div class="tile"><dt>Top-1 agreement<dd><b>{{ as_share(c.meaning.top1_agreement) }}</b>
<span>over {{ c.meaning.perplexity.of }} tokens</span></div>
{% endif %}
{% if c.meaning.accuracy %}
<div class="tile"><dt>Accuracy<dd><b>{{ as_share(c.meaning.accuracy.after) }}</b>
<span>from {{ as_share(c.meaning.accuracy.before) }}</span></div>
{% endif %}
{% if c.meaning.flips %}
<div class="tile"><dt>Labels changed<dd><b>{{ c.meaning.flips.count }}</b><span>of {{ c.meaning.flips.of }}</span></div>
{% endif %}
{% if c.meaning.neighbours %}
<div class="tile"><dt>Top ten kept<dd><b>{{ as_share(c.meaning.neighbours.kept) }}</b>
<span>over {{ c.meaning.neighbours.queries }} queries</span></div>
{% endif %}
{% if c.size_bytes %}
<div class="tile"><dt>Size<dd><b>{{ as_size(c.size_bytes) }}</b>
{% if base.size_bytes and best != baseline %}<span>from {{ as_size(base.size_bytes) }}</span>{% endif %}</div>
{% endif %}
</dl>
{% endfor %}

{% if length(page.device) > 0 %}
<h2>Where it ran</h2>
<dl class="card facts">{% for fact in page.device %}<dt>{{ fact.label }}<dd>{{ fact.words }}{% endfor %}</dl>
{% endif %}

{% if markup.wide_plot != "" %}
<figure class="card">
<div class="wide">{{ markup.wide_plot }}</div>
<div class="narrow">{{ markup.narrow_plot }}</div>
<figcaption class="key"><span class="engine"><i></i>Burnish's engine</span> <span class="onnx"><i></i>ONNX Runtime</span>
<span><i class="hollow"></i>Rejected or unverified</span></figcaption>
</figure>
{% endif %}

{% if length(page.programs) > 0 %}
<h2>Use it</h2>
<div class="stack">
{% for program in page.programs %}
<details class="card"{% if loop.is_first %} open{% endif %}><summary>{{ program.title }}</summary>
<pre><code>{{ join(program.lines, "\n") }}</code></pre></details>
{% endfor %}
</div>
{% endif %}

{{ markup.findings }}
{% if page.has_parts %}<h2>Parts</h2>
<div class="stack">{{ markup.parts }}</div>{% endif %}

<h2>How it was timed</h2>
<dl class="card facts">
{% if workload %}
<dt>Workload<dd>{% for name, size in workload.sizes %}{{ name }} {{ size }}, {% endfor %}
{{ as_share(workload.padding) }} padding, asking for <code>{{ join(workload.outputs, ", ") }}</code>
{% endif %}
<dt>Machine<dd>{{ machine.cpu }} ({{ machine.isa }}), {{ machine.platform }}
<dt>Threads<dd>{{ threads }}, on {{ machine.cores }} cores
<dt>Versions<dd>Burnish {{ versions.burnish }}{% if versions.onnxruntime %}, ONNX Runtime {{ versions.onnxruntime }}{% endif %}
</dl>

{% if length(notes) > 0 %}
<h2>Notes</h2>
<div class="card"><ul>{% for line in notes %}<li>{{ line }}{% endfor %}</ul></div>
{% endif %}
</main>
</body>
</html>
)html";
}

std::string_view part_template() {
  return R"html(<details class="part"{% if not best %} open{% endif %}>
<summary><code>{{ page.part }}</code> <span class="quiet">· {{ page.headline }}</span></summary>
{{ markup.findings }}
{% if workload %}
<h2>How it was timed</h2>
<dl class="card facts"><dt>Workload<dd>{% for name, size in workload.sizes %}{{ name }} {{ size }}, {% endfor %}
asking for <code>{{ join(workload.outputs, ", ") }}</code></dl>
{% endif %}
</details>
)html";
}

}  // namespace burnish
