#include <gmock/gmock.h>

#include <cmath>

#include "support/reports.h"
#include "workflow/documents.h"
#include "workflow/page/device_facts.h"
#include "workflow/page/report_page.h"
#include "workflow/page/usage.h"
#include "workflow/reports/probe_limits.h"

namespace burnish {
namespace {

using testing::HasSubstr;
using testing::Not;

void expect_words(const std::string& whole, std::initializer_list<const char*> present,
                  std::initializer_list<const char*> absent = {}) {
  for (const char* words : present) EXPECT_THAT(whole, HasSubstr(words));
  for (const char* words : absent) EXPECT_THAT(whole, Not(HasSubstr(words)));
}

TEST(DevicePage, SaysWhereTheNodesRanAndWhatWasTakenOut) {
  expect_words(report_page(device_report()),
               {"rocm on gfx90a", "checked and timed on the device", "tunable_op_enable=1", "61 GroupNorm, 98 NhwcConv",
                "159 nodes on ROCMExecutionProvider; 3 on CPUExecutionProvider (2 Gather, 1 Shape)",
                "MultiHeadAttention, after failing on the device"},
               {"mulated", "To finish"});
}

TEST(DevicePage, NeverPassesAnEmulatedLossOffAsTheDevices) {
  expect_words(report_page(absent_report()),
               {"Written for rocm, but not verified on the device", "has no such provider", "Emulated loss",
                "its loss is not from the device", "burnish verify &#39;my out&#39;"},
               {"timed on the device"});
}

TEST(DevicePage, ExplainsAHungDevice) {
  Report report = absent_report();
  report.absence.clear();
  report.candidates.back().reason = "the device hung (887A0006)";
  expect_words(report_page(report), {"did not finish on ROCMExecutionProvider", "887A0006", "To finish"}, {"Not here"});
}

TEST(PipelinePage, HasTheWholeAndThenEachPart) {
  const std::string page = report_page(pipeline_report(device_report()));
  expect_words(page,
               {"unet as onnx-fp16, vae_decoder as onnx-fp16", "3e-05", "96 x 64 pixels, 4 steps, seed 7",
                "inside the loss budget", "burnish.generate("},
               {"same answers", "{{", "{%"});
  EXPECT_LT(page.find("The whole model"), page.find("unet.conv_out"));
  EXPECT_LT(page.find("unet.conv_out"), page.find("vae_decoder.conv_out"));
  EXPECT_THAT(page, HasSubstr("vae_decoder.conv_out"));
}

TEST(PipelinePage, NamesThePartWithNoResult) {
  expect_words(report_page(unfinished_report()),
               {"Not every part has a result", "No candidate passed for vae_decoder.", "the worker process crashed"},
               {"Use it"});
}

TEST(PipelinePage, EveryNameStaysText) {
  const std::string name = "\"'><x-injected>\x1b{{ model }}";
  Report like = absent_report();
  Candidate& best = like.candidates.back();
  like.output = like.absence = like.arch = like.target = like.provider = like.outputs[0].name = name;
  best.fused = {{name, 1}};
  best.decomposed = {name};
  best.placement = {{name}, {name, {{name, 1}}}};
  best.settings = {{{name, name}}, {{name, name}}};
  Report report = pipeline_report(like);
  report.parts[0].part = report.candidates[0].parts[0].part = name;
  expect_words(report_page(report), {"x-injected&#62;\\x1b{{ model }}"}, {"<x-injected", "\"'>", "\x1b"});
}

TEST(Usage, GivesEachPartItsOwnSettings) {
  Report report = pipeline_report(device_report());
  report.parts.back().candidates.back().settings = {
      {{"use_tf32", "0"}}, {{"enable_mem_pattern", "false"}, {"execution_mode", "sequential"}, {"ep.some", "1"}}};
  const Programs programs = usage_of(report);
  for (const std::string& program : {programs.diffusers, programs.optimum, programs.onnxruntime}) {
    expect_words(
        program,
        {R"(provider = "ROCMExecutionProvider")", "\nprovider_options = {\"tunable_op_enable\": \"1\"}",
         R"(vae_decoder_provider_options = {"use_tf32": "0"})", "vae_decoder_options.enable_mem_pattern = False",
         "vae_decoder_options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL",
         R"(vae_decoder_options.add_session_config_entry("ep.some", "1"))"});
  }
  expect_words(programs.optimum, {"vae_decoder_session=ort.InferenceSession("}, {"unet_session"});
  expect_words(programs.onnxruntime, {R"(load("unet/model.onnx", options, provider_options))",
                                      R"(load("vae_decoder/model.onnx", vae_decoder_options, vae_decoder_provider)"});
}

TEST(Usage, LeavesOutWhatDoesNotApply) {
  Report report = mixed_report();
  EXPECT_EQ(usage_of(report).onnxruntime, "");
  report.candidates.front().files = {"model.onnx"};
  report.files = {"model.onnx", "config.json"};
  report.task = "fill-mask";
  report.outputs[0].name = "logits";
  EXPECT_THAT(usage_of(report).optimum, HasSubstr("ORTModelForMaskedLM"));
  EXPECT_EQ(usage_of(report).diffusers, "");
  expect_words(usage_of(report).onnxruntime, {"not checked"}, {"def check"});
  report.files.emplace_back("probes.npz");
  EXPECT_THAT(usage_of(report).onnxruntime, HasSubstr("def check"));
  report.notes = {kRandomnessNote};
  EXPECT_THAT(usage_of(report).onnxruntime, Not(HasSubstr("def check")));
  EXPECT_EQ(usage_of(device_report()).optimum, "");
}

TEST(ProbeLimits, LeaveADeviceMoreRoomThanAnotherCpu) {
  const Candidate candidate{.probe_errors = {{"small", 0.002}, {"large", 0.1}}};
  EXPECT_DOUBLE_EQ(allowed_probe_error(candidate, "small", false), 0.006);
  EXPECT_DOUBLE_EQ(allowed_probe_error(candidate, "small", true), 0.02);
  EXPECT_DOUBLE_EQ(allowed_probe_error(candidate, "large", true), allowed_probe_error(candidate, "never run", false));
  EXPECT_DOUBLE_EQ(allowed_picture_loss(1e-9), 0.001);
  EXPECT_DOUBLE_EQ(allowed_picture_loss(0.002), 0.008);
  EXPECT_DOUBLE_EQ(allowed_picture_loss(INFINITY), 0.001);
}

TEST(ShellWord, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(shell_word("out/sd-1.5"), "out/sd-1.5");
  EXPECT_EQ(shell_word("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(shell_word("-o"), "./-o");
}

}  // namespace
}  // namespace burnish
