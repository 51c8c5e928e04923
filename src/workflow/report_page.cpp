#include <algorithm>
#include <inja/inja.hpp>

#include "base/format.h"
#include "workflow/documents.h"

namespace burnish {
namespace {

// Rendered over the fields of report.json.
constexpr std::string_view kPage = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Burnish: {{ model }}</title>
<style>
:root { color-scheme: light dark; --line: #8884; --quiet: light-dark(#595959, #aaa); --accent: #c2701c; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; margin: 0; }
h2 { font-size: 1.05rem; margin: 2rem 0 .5rem; }
h1, dd, li, .reason { overflow-wrap: anywhere; }
th, dt, .quiet { color: var(--quiet); font-weight: normal; }
.verdict { font-size: 1.15rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: .4rem .6rem; border-top: 1px solid var(--line); white-space: nowrap; }
th { border: 0; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.reason { border: 0; padding-top: 0; white-space: normal; }
.best { font-weight: 600; }
.bar { height: .7rem; border-radius: 2px; background: #8888; }
.best .bar { background: var(--accent); }
dl { display: grid; grid-template-columns: 9rem 1fr; gap: .2rem 1rem; }
dd { margin: 0; }
</style>
</head>
<body>
<h1>{{ model }}</h1>
<p class="quiet">{% if architecture %}{{ architecture }}, {% endif %}{% if task %}{{ task }}, {% endif %}
for {{ target }}{% if revision %}, at {{ revision }}{% endif %}</p>
{% for c in candidates %}{% if c.name == best %}
<p class="verdict"><b>{{ best }}</b>
{% if c.status != "ok" %}was written, but not run.
{% else if best == baseline %}is the baseline, and nothing was clearly faster.
{% else if c.speedup %}is <b>{{ show("{:.2f}x", c.speedup) }}</b> as fast as the baseline, with the same answers.
{% else %}passed its check. The baseline was not timed, so no speed-up is claimed.
{% endif %}</p>
{% endif %}{% endfor %}
<div class="scroll"><table>
<tr><th>Candidate<th>Runtime<th>Status<th class="number">Loss<th class="number">Latency<th style="width: 16%">
<th class="number">Speed-up<th class="number">Size<th>Files</tr>
{% for c in candidates %}
<tr{% if c.name == best %} class="best"{% endif %}>
<td>{{ c.name }}{% if c.name == baseline %} <span class="quiet">baseline</span>{% endif %}
<td>{{ c.runtime }}, {{ c.precision }}<td>{{ c.status }}<td class="number">{{ show("{:.2g}", c.loss) }}
<td class="number">{{ show("{:.2f} ms", c.latency_ms) }}
<td>{% if c.latency_ms %}
<div class="bar" style="width: {{ show("{:.0f}", 100 * c.latency_ms / slowest) }}%"></div>{% endif %}
<td class="number">{{ show("{:.2f}x", c.speedup) }}
<td class="number">{% if c.size_bytes %}{{ show("{:.1f} MB", c.size_bytes / 1000000) }}{% endif %}
<td>{{ join(c.files, ", ") }}</tr>
{% if c.reason %}<tr><td class="reason quiet" colspan="9">{{ c.reason }}</tr>{% endif %}
{% endfor %}
</table></div>
{% if length(warnings) > 0 %}<h2>Warnings</h2><ul>{% for line in warnings %}<li>{{ line }}{% endfor %}</ul>{% endif %}
{% if length(notes) > 0 %}<h2>Notes</h2><ul>{% for line in notes %}<li>{{ line }}{% endfor %}</ul>{% endif %}
{% if rewrite %}
<h2>What was rewritten</h2>
<dl>
<dt>Nodes<dd>{{ rewrite.nodes_before }}{% if rewrite.nodes_after %}, and {{ rewrite.nodes_after }} once simplified{% endif %}
{% if rewrite.fused %}{% for name, count in rewrite.fused %}<dt>Fused<dd>{{ count }} {{ name }}{% endfor %}{% endif %}
{% for m in rewrite.near_matches %}<dt>Not fused<dd>{{ m.pattern }}, at {{ m.node }}: {{ m.reason }}{% endfor %}
{% for name in rewrite.missing_operators %}<dt>The engine lacks<dd>{{ name }}{% endfor %}
</dl>
{% endif %}
<h2>What was checked</h2>
<dl>
{% if check.values_from %}
<dt>Right values<dd>from {{ check.values_from }}
<dt>Inputs<dd>{{ check.probes }} probes, and {{ check.samples }} samples out of {{ check.samples_from }}
{% endif %}
{% for o in outputs %}
<dt>Output<dd>{{ o.name }} ({{ o.kind }}):
{% if o.counted %}its loss counts, with a budget of {{ o.budget }}{% else %}its loss does not count{% endif %}
{% endfor %}
{% for line in check.not_checked %}<dt>Not checked<dd>{{ line }}{% endfor %}
</dl>
<h2>How it was timed</h2>
<dl>
{% if workload %}
<dt>Workload<dd>{% for name, size in workload.sizes %}{{ name }} {{ size }}, {% endfor %}
{{ show("{:.0f}", 100 * workload.padding) }}% padding, asking for {{ join(workload.outputs, ", ") }}
{% endif %}
<dt>Machine<dd>{{ machine.cpu }} ({{ machine.isa }}), {{ machine.platform }}
<dt>Threads<dd>{{ threads }}, on {{ machine.cores }} cores
<dt>Versions<dd>Burnish {{ versions.burnish }}{% if versions.onnxruntime %},
ONNX Runtime {{ versions.onnxruntime }}{% endif %}
</dl>
</body>
</html>
)html";

std::string escape(const std::string& words) {
  std::string escaped;
  for (const char letter : words) {
    escaped += std::string_view("&<>\"'").contains(letter) ? text("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

// Keys too, so that nothing in the template can show a string that is not escaped.
inja::json escape_all(inja::json value) {
  if (value.is_string()) return escape(value.get<std::string>());
  if (value.is_array()) {
    for (inja::json& item : value) item = escape_all(item);
  }
  if (!value.is_object()) return value;
  inja::json escaped = inja::json::object();
  for (const auto& [key, item] : value.items()) escaped[escape(key)] = escape_all(item);
  return escaped;
}

}  // namespace

std::string report_page(const Report& report) {
  inja::json fields = escape_all(inja::json::parse(document(report)));
  double slowest = 0;
  for (const Candidate& candidate : report.candidates) slowest = std::max(slowest, candidate.latency_ms.value_or(0));
  fields["slowest"] = slowest;

  inja::Environment environment;
  environment.add_callback("show", 2, [](const inja::Arguments& arguments) {
    return arguments[1]->is_null() ? "" : text(arguments[0]->get<std::string>(), arguments[1]->get<double>());
  });
  return environment.render(kPage, fields);
}

}  // namespace burnish
