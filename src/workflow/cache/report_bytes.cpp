#include "workflow/cache/report_bytes.h"

#include "base/codec.h"

namespace burnish {

BURNISH_FIELDS(Flip, sample, text, is_private, before, after)
BURNISH_FIELDS(Flips, count, of, examples)
BURNISH_FIELDS(Neighbours, kept, queries, among)
BURNISH_FIELDS(TaskAccuracy, before, after, of)
BURNISH_FIELDS(NextTokens, perplexity_before, perplexity_after, top1_agreement, tokens)
BURNISH_FIELDS(AnswerPair, prompt, before, after)
BURNISH_FIELDS(LossMeaning, flips, neighbours, accuracy, next_tokens, answers)
BURNISH_FIELDS(KeptPart, name, reason, loss)
BURNISH_FIELDS(OperatorTime, name, calls, ms, share)
BURNISH_FIELDS(GenerationSpeed, prompt, decoding)
BURNISH_FIELDS(Placement, provider, operators)
BURNISH_FIELDS(RuntimeSettings, provider_options, session_options)
BURNISH_FIELDS(Candidate, name, runtime, precision, status, reason, loss, budget, has_outliers, max_error, latency_ms,
               spread, speed, size_bytes, nodes, files, profile, method, share_in_precision, kept, meaning,
               probe_errors, checksums, fused, decomposed, placement, emulated, settings, part, parts, picture_loss)
BURNISH_FIELDS(OutputRole, name, kind, per_token, counted, budget, limited)
BURNISH_FIELDS(SplitRecord, calibration, selection, held_out)
BURNISH_FIELDS(CheckRecord, values_from, probes, samples, samples_description, noise_floor, settled_by_reference,
               not_checked)
BURNISH_FIELDS(WorkloadRecord, sizes, outputs, padding)
BURNISH_FIELDS(PaddingGain, outputs, exact_ms, skip_ms)
BURNISH_FIELDS(RaiseReport::NearMatch, pattern, node, reason)
BURNISH_FIELDS(RaiseReport, fused, near_matches)
BURNISH_FIELDS(RewriteRecord, nodes_before, nodes_after, patterns, missing_operators)
BURNISH_FIELDS(Environment, cpu, isa, platform, cores, threads, onnxruntime_version)
BURNISH_FIELDS(PictureRequest, prompt, negative_prompt, seed, steps, guidance, height, width, scheduler)

BURNISH_FIELDS(Report, command, ok, model, revision, task, architecture, has_chat_template, part, target, arch,
               provider, absence, precision, shape, skip_padding, output, files, candidates, baseline, best, inputs,
               mask, outputs, check, split, workload, padding_gain, rewrite, environment, notes, warnings, parts,
               picture)

namespace {

void forget_private_texts(Candidate& candidate) {
  for (Candidate& part : candidate.parts) forget_private_texts(part);
  if (!candidate.meaning.flips) return;
  for (Flip& flip : candidate.meaning.flips->examples) {
    if (flip.is_private) flip.text.clear();
  }
}

void forget_private_texts(Report& report) {
  for (Candidate& candidate : report.candidates) forget_private_texts(candidate);
  for (Report& part : report.parts) forget_private_texts(part);
}

}  // namespace

std::string report_to_bytes(const Report& report) {
  Report stored = report;
  forget_private_texts(stored);
  return to_bytes(std::move(stored));
}

Report report_from_bytes(std::string_view bytes) { return from_bytes<Report>(bytes); }

std::string candidate_to_bytes(Candidate candidate) {
  forget_private_texts(candidate);
  return to_bytes(std::move(candidate));
}

Candidate candidate_from_bytes(std::string_view bytes) { return from_bytes<Candidate>(bytes); }

}  // namespace burnish
