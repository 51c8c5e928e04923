#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "workflow/diffusion/picture.h"
#include "workflow/generation/text_request.h"
#include "workflow/host/progress.h"
#include "workflow/sessions/session.h"

namespace burnish {

struct GenerateOptions {
  std::string model;
  SessionOptions session;
  /// The model decides which of the two is met.
  PictureRequest request;
  TextRequest text;
  /// The image file, which a picture needs.
  std::filesystem::path output;
  /// The flags that were given and suit only one kind of model.
  std::vector<std::string> picture_flags;
  std::vector<std::string> text_flags;
};

struct Generation {
  /// Those of the UNet.
  std::string runtime;
  std::string device;
  /// As it was met, with nothing left out.
  PictureRequest request;
  std::filesystem::path output;
  /// From opening the first part to the last pixel.
  double seconds = 0;
  std::vector<std::string> warnings;
};

/// What can be refused of a picture's options before any model is fetched.
void check_picture_options(Host& host, const GenerateOptions& options);

/// Makes a picture from a prompt, and writes it. Bad input is refused before any part is opened.
Generation generate_picture(Host& host, const Source& source, const GenerateOptions& options, Progress& progress);

}  // namespace burnish
