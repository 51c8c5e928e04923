#include "workflow/built_in_text.h"

namespace burnish {

std::vector<TextSample> built_in_text() {
  return {
      {"how long to boil an egg"},
      {"cheap trains from Lyon to Turin in March"},
      {"What is the difference between a comet and an asteroid?"},
      {"Thanks, that fixed it!"},
      {"reset router password without the app"},
      {"The ferry was cancelled because of high winds."},
      {"Can my landlord keep the deposit for ordinary wear and tear?"},
      {"Terrible service. We waited 50 minutes for two cold coffees."},
      {"A boy in a red raincoat is feeding ducks beside a frozen pond."},
      {"Who painted the ceiling of the Sistine Chapel, and how long did it take?"},
      {"Order #48213 arrived with a cracked lid, so I'd like a refund rather than a replacement."},
      {"honestly the best thing i've watched all year, the ending had me in tears :')"},
      {"Whisk the eggs with the sugar until pale, then fold in the flour a spoonful at a time."},
      {"TypeError: cannot read properties of undefined (reading 'length') at parseRows (table.js:42)"},
      {"Shares of the shipping group fell 6.4% on Tuesday after it cut its forecast for the second time this year."},
      {"Take one tablet twice a day with food, and stop at once if you notice a rash or any swelling of the face."},
      {"Dr. Amara Okafor of the University of Lagos will present the findings in São Paulo on 14 October."},
      {"The film is handsome and well acted, but it has nothing to say and takes nearly three hours to say it."},
      {"Two goals in stoppage time turned the match around, and sent the visitors to their first final since 1987."},
      {"Could we move Thursday's meeting to 3:30? I have to collect my daughter from school, and the café is closed in "
       "the morning anyway."},
      {"Either party may end this agreement on thirty days' written notice, provided that all fees due up to that date "
       "have been paid in full."},
      {"If every element of a sequence is smaller than the one before it, and none is negative, then the sequence must "
       "converge to some limit."},
      {"Expect a cloudy start with patchy drizzle along the coast, clearing by noon. Highs will reach 18 °C inland, "
       "with a light breeze from the south-west."},
      {"I bought these boots for a week of hiking and they never let in a drop. They run half a size small, though, "
       "and the laces wore through within a month."},
      {"The council voted seven to four to close the old bridge to cars. Shop owners fear that trade will suffer, "
       "while parents say that the walk to school will finally be safe."},
      {"To restore a backup, stop the service, copy the snapshot into the data directory and start it again. The first "
       "start may take several minutes while the indexes are rebuilt."},
      {"She had kept the letter for eleven years without opening it. Now, with the boxes stacked in the hall and the "
       "van due at nine, she sat down on the stairs and slid a thumb under the flap."},
      {"Bees tell one another where to find flowers by dancing on the comb. The angle of the dance gives the direction "
       "relative to the sun, and its duration gives the distance, so that a forager can fly straight to a field that "
       "she has never seen."},
      {"When a central bank raises interest rates, borrowing becomes dearer and households tend to put off large "
       "purchases. Prices respond slowly, often after a year or more, which is why policy has to rest on forecasts "
       "rather than on the latest figures."},
      {"We followed 1,204 adults for five years and recorded their sleep with wrist sensors. Those who slept fewer "
       "than six hours a night were more likely to develop high blood pressure, even after we adjusted for age, weight "
       "and smoking. The study cannot show that one causes the other."},
      {"The town grew up around a ford where two trade routes met, and by the thirteenth century it had walls, a "
       "weekly market and the right to mint coins. Its decline began when the river silted up. The railway passed it "
       "by, and so the medieval streets survive almost unchanged, to the delight of the visitors on whom it now "
       "depends."},
      {"A hash table stores each key in a slot that is computed from the key itself, so a lookup usually takes the "
       "same time however many keys there are. When two keys land in one slot, the table either chains them in a list "
       "or probes for a free slot nearby. Once it is about three quarters full, collisions become common, and it pays "
       "to allocate a larger array and move everything across."},
  };
}

}  // namespace burnish
