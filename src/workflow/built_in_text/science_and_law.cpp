#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts science_and_law() {
  return {
      "Take one tablet twice a day with food, and stop at once if you notice a rash or any swelling of the face.",
      "Either party may end this agreement on thirty days' written notice, provided that all fees due up to that date "
      "have been paid in full.",
      "If every element of a sequence is smaller than the one before it, and none is negative, then the sequence must "
      "converge to some limit.",
      "Bees tell one another where to find flowers by dancing on the comb. The angle of the dance gives the direction "
      "relative to the sun, and its duration gives the distance, so that a forager can fly straight to a field that "
      "she has never seen.",
      "We followed 1,204 adults for five years and recorded their sleep with wrist sensors. Those who slept fewer than "
      "six hours a night were more likely to develop high blood pressure, even after we adjusted for age, weight and "
      "smoking. The study cannot show that one causes the other.",
      "Pt 67M, hx HTN, T2DM, c/o SOB x3d. BP 158/94, HR 102, SpO2 91% RA. Bibasilar crackles. Plan: CXR, BNP, "
      "furosemide 40 mg IV.",
      "Phosphorylation of the receptor's cytoplasmic tail recruits β-arrestin, which uncouples it from the G protein "
      "and promotes clathrin-mediated endocytosis.",
      "2 H₂ + O₂ → 2 H₂O, ΔH = −572 kJ",
      "Let $f: \\mathbb{R}^n \\to \\mathbb{R}$ be convex and differentiable. Then $f(y) \\ge f(x) + \\nabla f(x)^\\top "
      "(y - x)$ for all $x$ and $y$.",
      "A tank fills in 6 hours through one pipe and drains in 9 through another. If both are open, how long does it "
      "take to fill?",
      "The difference between the groups was not significant (t(58) = 1.42, p = 0.16, 95% CI −0.3 to 1.9).",
      "Light from the most distant galaxies has been stretched into the infrared by the expansion of space.",
      "Where one plate sinks beneath another, water driven out of the slab lowers the melting point of the mantle "
      "above it, and feeds a chain of volcanoes.",
      "We propose a sparse attention scheme for long documents, and show on four benchmarks that it matches the dense "
      "baseline with a third of the memory.",
      "Children regularize irregular verbs, saying \"goed\" for \"went\", only after a period in which they get them "
      "right.",
      "Thawing permafrost releases methane, which warms the air and so thaws more permafrost.",
      "The appellant contends that the search was unlawful. We disagree: the officer saw the package in plain view "
      "from a place where she was entitled to stand. Affirmed.",
      "Notwithstanding subsection (2)(b), no licence shall be granted under this Part to a person who has, within the "
      "preceding five years, been convicted of a relevant offence.",
      "THE SUPPLIER GIVES NO WARRANTY OF ANY KIND AND SHALL NOT BE LIABLE FOR LOST PROFITS, HOWEVER CAUSED.",
      "We keep your personal data only for as long as we need it to provide the service. You may ask us at any time to "
      "correct or erase it.",
      "What is claimed is: 1. A hinge comprising a first leaf, a second leaf, and a resilient member disposed "
      "therebetween, wherein said member biases the leaves toward a closed position.",
      "The policy does not cover damage caused by gradual seepage, vermin or faulty workmanship, and an excess of $500 "
      "applies to each claim.",
      "You may deduct the cost of a home office only if you use the room regularly and exclusively for your business.",
      "MRI of the left knee shows a horizontal tear of the medial meniscus and a small effusion. The cruciate "
      "ligaments are intact.",
      "Entropy never decreases in an isolated system.",
      "The defendant is presumed innocent, and the burden of proving each element beyond a reasonable doubt rests on "
      "the prosecution.",
      "Demand is said to be elastic when a small rise in price causes a larger fall in the quantity sold.",
  };
}

}  // namespace burnish::built_in
