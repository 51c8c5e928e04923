#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts queries() {
  return {
      "how long to boil an egg",
      "cheap trains from Lyon to Turin in March",
      "What is the difference between a comet and an asteroid?",
      "reset router password without the app",
      "Can my landlord keep the deposit for ordinary wear and tear?",
      "Who painted the ceiling of the Sistine Chapel, and how long did it take?",
      "weather",
      "pharmacy open now",
      "175 lb in kg",
      "symptoms of iron deficiency in women over 50",
      "why is my sourdough so dense",
      "best budget laptop for college 2 in 1",
      "define ubiquitous",
      "wat time dose the post ofice close on saterday",
      "Is it safe to give a dog grapes?",
      "population of Mongolia",
      "python sort list of dicts by key descending",
      "how many players on a water polo team",
      "flights LHR to NRT nonstop",
      "What caused the collapse of the Bronze Age civilizations?",
      "roth vs traditional ira income limits",
      "song that goes da da dum with a whistle at the start",
      "How do I get red wine out of a wool carpet?",
      "car makes clicking noise but won't start",
      "when to prune hydrangeas zone 6",
      "average salary dental hygienist ontario",
      "Which planets have rings?",
      "set a timer for twelve minutes",
      "turn off the kitchen lights and lock the back door",
      "visa requirements, Kenyan passport, transit through Frankfurt",
      "are viruses alive",
      "HOW DO I CANCEL MY SUBSCRIPTION",
      "women's waterproof trail shoes size 8 wide",
      "What would happen to the tides if the Moon were twice as far away?",
      "Write a limerick about a cat who is afraid of Tuesdays.",
      "Summarize the attached report in three bullet points for a reader with no background in finance.",
      "difference between affect and effect",
      "is tap water safe in Lisbon",
      "who won the 1998 world cup",
      "excel vlookup returns #N/A but value exists",
      "toddler fever 39.2 when to call doctor",
      "Explain how a heat pump works as if I were ten.",
  };
}

}  // namespace burnish::built_in
