#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts news() {
  return {
      "The ferry was cancelled because of high winds.",
      "Shares of the shipping group fell 6.4% on Tuesday after it cut its forecast for the second time this year.",
      "Researchers from the University of Lagos will present the findings in São Paulo on 14 October.",
      "Two goals in stoppage time turned the match around, and sent the visitors to their first final since 1987.",
      "Expect a cloudy start with patchy drizzle along the coast, clearing by noon. Highs will reach 18 °C inland, "
      "with a light breeze from the south-west.",
      "The council voted seven to four to close the old bridge to cars. Shop owners fear that trade will suffer, while "
      "parents say that the walk to school will finally be safe.",
      "When a central bank raises interest rates, borrowing becomes dearer and households tend to put off large "
      "purchases. Prices respond slowly, often after a year or more, which is why policy has to rest on forecasts "
      "rather than on the latest figures.",
      "Wildfire Forces Thousands From Homes as Winds Shift",
      "Chipmaker to cut 1,800 jobs, close two plants",
      "NAIROBI - Talks between the tea growers' union and exporters ended without agreement on Friday, and a strike is "
      "now expected next month.",
      "Revenue rose 11% to €2.31bn, while operating margin narrowed to 8.7% from 9.4%. The board proposed an unchanged "
      "dividend of €0.42 a share.",
      "With 93 percent of ballots counted, the governing coalition was four seats short of a majority, and neither "
      "opposition party would say whether it was willing to talk.",
      "Police said that a 34-year-old man was arrested at the scene and that two people were taken to hospital with "
      "injuries that were not life-threatening.",
      "The defending champion saved three match points before winning 4-6, 7-6 (9), 6-3 in a little under three hours.",
      "Chasing 287, the tourists slumped to 94 for 5 before a seventh-wicket stand of 141 took the game into the final "
      "over.",
      "The United Nations and the Red Cross appealed for access to the flooded districts of northern Bangladesh, where "
      "roads have been cut since Monday.",
      "Oil was little changed in thin holiday trading, and the yen weakened against the dollar.",
      "A magnitude 5.8 earthquake struck off the coast of Chile shortly before dawn. No tsunami warning was issued.",
      "We have been promised for twenty years that more roads will end congestion. It is time to admit that they never "
      "will, and to spend the money on buses.",
      "The museum has agreed to return eleven bronzes, ending a dispute that had outlasted three of its directors.",
      "Correction: an earlier version of this article misstated the length of the tunnel. It is 5.7 kilometres, not "
      "57.",
      "The company confirmed that attackers had copied customers' names and addresses, but said that it had found no "
      "sign that passwords were taken.",
      "Bright two-bedroom apartment on the fourth floor, 68 m², south-facing balcony, five minutes from the metro. No "
      "pets.",
      "Unemployment edged down to 4.1 percent in May, though wage growth slowed for a fourth month.",
      "The probe entered orbit around Jupiter after a six-year journey, the European Space Agency said.",
      "Teachers in Ontario Reject Offer; Schools May Close Monday",
      "The singer, who has not toured in a decade, announced twelve dates in Mexico City, Bogotá and Buenos Aires.",
      "Regulators fined the bank $210 million for opening accounts that its customers had never asked for.",
  };
}

}  // namespace burnish::built_in
