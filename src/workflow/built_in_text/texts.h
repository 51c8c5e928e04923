#pragma once

// Written for Burnish by a language model. They stand in for text of any kind, so they are as unlike each other as
// they can be. Their facts are not to be relied on.
#include <string_view>
#include <vector>

namespace burnish::built_in {

using Texts = std::vector<std::string_view>;

/// Searches, questions and commands.
Texts queries();
/// Chat, mail and posts.
Texts conversation();
/// Of every sentiment. Mixed and borderline ones are where a label flips first.
Texts reviews();
/// Reports and headlines.
Texts news();
/// Fiction, history and captions.
Texts stories();
/// Papers, clinical notes, contracts and rulings.
Texts science_and_law();
/// Recipes, code, instructions, tables and numbers.
Texts manuals();
/// Of 150 to 300 tokens.
Texts long_passages();
/// Languages other than English.
Texts latin_script();
/// Cyrillic, Chinese, Japanese, Korean, Arabic, Indic and others.
Texts other_scripts();

// For language models: of 200 to 350 tokens each, and about 20,000 with `long_passages`.
Texts passages_of_science();
Texts passages_of_humanities();
/// News, law, business, advice and instructions.
Texts passages_of_daily_life();
Texts passages_of_fiction();
Texts passages_of_code();
Texts passages_in_other_languages();
/// A user and an assistant take turns.
std::vector<Texts> dialogues();

/// Queries on like subjects. For each there are passages from a full answer to one that only shares a word.
struct Topic {
  Texts queries;
  Texts passages;
};

std::vector<Topic> topics();

}  // namespace burnish::built_in
