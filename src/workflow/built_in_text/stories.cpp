#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts stories() {
  return {
      "A boy in a red raincoat is feeding ducks beside a frozen pond.",
      "Two women are carrying a canoe across a road.",
      "A man is not playing the guitar.",
      "An empty stadium at night, seen from above.",
      "She had kept the letter for eleven years without opening it. Now, with the boxes stacked in the hall and the "
      "van due at nine, she sat down on the stairs and slid a thumb under the flap.",
      "The town grew up around a ford where two trade routes met, and by the thirteenth century it had walls, a weekly "
      "market and the right to mint coins. Its decline began when the river silted up. The railway passed it by, and "
      "so the medieval streets survive almost unchanged, to the delight of the visitors on whom it now depends.",
      "\"You're late,\" said the dragon, without looking up from the crossword. \"The last knight brought biscuits.\"",
      "Frost on the gate / the postman's breath arrives / before the postman",
      "The ship had been silent for ninety years when the greenhouse lights came on, one row at a time.",
      "Once upon a time there was a very small goat who believed that the hill belonged to her, and nobody had the "
      "heart to tell her otherwise.",
      "Marie Curie was born in Warsaw in 1867, moved to Paris to study, and became the first person to win Nobel "
      "Prizes in two sciences.",
      "Under Mansa Musa, the Mali Empire reached from the Atlantic to the bend of the Niger, and Timbuktu became known "
      "for its scholars.",
      "If I replace every plank of a boat, one each year, on which day does it stop being the boat that I bought? "
      "Perhaps the question is about words and not about boats.",
      "And the elders went down unto the river, and they gave thanks, for the rains had come in their season and none "
      "had perished.",
      "The detective counted the cups on the draining board. Three, and the widow had sworn that she dined alone.",
      "Leave the coast road at the chapel and follow the wall uphill for about a mile. The path is boggy after rain, "
      "but from the top you can see five islands.",
      "A fugue begins with one voice alone; the others enter in turn with the same subject, higher or lower, until the "
      "texture is full.",
      "My father never said that he was proud of me. He checked the oil in my car every time I visited, and it took me "
      "thirty years to translate that.",
      "Several people in orange vests stand around a hole in the street.",
      "The octopus has three hearts, blue blood and no bones, and can pass through any gap that is wider than its "
      "beak.",
      "Nobody had told the lighthouse keeper that the war was over, and he had not thought to ask.",
      "Kyoto was the seat of Japan's emperors for more than a thousand years, until the court moved to Tokyo in 1869.",
      "It rained. It went on raining. By Thursday we had stopped mentioning it.",
  };
}

}  // namespace burnish::built_in
