#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts long_passages() {
  return {
      "For most of history, nobody at sea could say how far east or west they were. Latitude was easy, since the "
      "height of the sun at noon gives it away, but longitude depends on knowing the time at two places at once, and "
      "no pendulum clock would keep time on a rolling deck. Captains sailed to the right latitude and then ran along "
      "it, which made voyages longer and told pirates exactly where to wait. In 1714 the British Parliament offered a "
      "fortune for a solution. Astronomers expected it to come from the sky, and spent decades compiling tables of the "
      "Moon's position against the stars. It came instead from a Yorkshire carpenter, John Harrison, who built a "
      "series of clocks with springs and balances that made up for heat and motion. His fourth, which looked like a "
      "large pocket watch, lost only a few seconds on a voyage to Jamaica. The board in charge of the prize suspected "
      "luck and demanded more trials, and he was eighty before he received most of the money.",
      "I'll start with the good, because there is some. The location is perfect, two minutes from the station and "
      "around the corner from a bakery that we visited every morning. The bed was comfortable and the night porter "
      "went out of his way to find us a pharmacy at midnight. Now the rest. We had booked a room with a view and were "
      "given one that faced a ventilation shaft; when I pointed this out, I was told that the photographs were "
      "\"indicative\". The shower ran either scalding or cold, the lift was out of order for three of our four days, "
      "and somebody began drilling at 7:15 on Sunday. Breakfast costs extra and isn't worth it. To be fair, the "
      "manager did take one night off the bill without much argument, and my partner, who is more forgiving than I am, "
      "thinks that the place has character. Would I go back? At half the price, maybe. At what we paid, I'd try the "
      "one across the square first, and I would not be amazed to find that it was worse.",
      "A transaction sees the database as it was at the moment when its first statement began. Rows that other "
      "sessions change afterwards are not overwritten; instead, each update writes a new version of the row and marks "
      "the old one with the identifier of the transaction that replaced it. Readers therefore never block writers, and "
      "writers never block readers. The cost is that dead versions accumulate until a background process reclaims "
      "them, which it can do only when no open transaction might still need them. A session that is left idle inside a "
      "transaction can thus make a busy table grow without bound. If two transactions try to update the same row, the "
      "second waits for the first to finish. Should the first commit, the second fails with a serialization error "
      "(code 40001), and the application must retry it from the beginning. Set idle_timeout to a few minutes in "
      "production, keep transactions short, and never wait for user input while one is open. See section 12.4, "
      "\"Locks\", for the statements that take stronger locks.",
      "The bus let her off where the tarmac ended, and she walked the last two miles with her coat over her arm. "
      "Nothing had moved. There was the same leaning pole with its knot of wires, the same dog or its grandson asleep "
      "in the road. At the house the shutters were closed and the fig tree had put an arm through the roof of the "
      "shed. She had rehearsed a speech on the plane and improved it on the train, but when her brother came round the "
      "side of the wall, carrying a bucket, older than their father had ever been, all that she could think of was "
      "that he needed a haircut. He put the bucket down. \"You'll have eaten,\" he said. \"No,\" she said. He nodded "
      "slowly, as if this confirmed something that he had long suspected about foreign countries, and went in ahead of "
      "her, and she heard him take down the big pan, the one that they had only ever used for guests.",
      "The Tenant shall keep the interior of the Premises in good and clean condition, fair wear and tear excepted, "
      "and shall not make any alteration or addition without the prior written consent of the Landlord, such consent "
      "not to be unreasonably withheld or delayed. The Landlord may enter the Premises on not less than forty-eight "
      "(48) hours' notice, or at any time in an emergency, in order to inspect them or to carry out repairs. If any "
      "instalment of Rent remains unpaid for fourteen (14) days after it falls due, whether formally demanded or not, "
      "interest shall accrue on it from day to day at four per cent above the base rate. Nothing in this clause 9 "
      "limits any right that the Tenant has by statute. Any notice under this Lease must be in writing, and is deemed "
      "to have been served on the second working day after posting. If a court finds any provision to be invalid or "
      "unenforceable, the remaining provisions shall continue in full force and effect.",
      "Background: Resistance to first-line antibiotics is rising among urinary isolates of Escherichia coli, but it "
      "is unclear whether shorter courses slow its spread. Methods: In a double-blind trial at 23 clinics, we randomly "
      "assigned 1,862 adults with uncomplicated infection to three or seven days of treatment. The primary outcome was "
      "clinical cure at day 28, with a non-inferiority margin of 7.5 percentage points. Stool samples were sequenced "
      "at baseline and at 90 days. Results: Cure was achieved in 811 of 930 patients (87.2%) in the short-course group "
      "and in 834 of 932 (89.5%) in the long-course group. Resistance genes were less abundant after the short course, "
      "although the difference had largely disappeared by day 90. Nausea and diarrhoea were reported half as often. "
      "Conclusions: Three days of treatment was not inferior to seven, and caused fewer adverse events. The trial "
      "excluded pregnant women and patients with kidney disease, to whom the results should not be extended.",
      "Residents of the valley will vote next month on whether to remove a dam that has stood since 1931, in a contest "
      "that has divided families and filled the local paper's letters page for a year. The dam no longer generates "
      "power, and state engineers put the cost of bringing it up to modern standards at $38 million, roughly three "
      "times that of taking it down. Anglers, biologists and the tribe whose fishing grounds it drowned say that "
      "salmon could be back in the upper river within five years. Owners of the 240 houses around the reservoir answer "
      "that they bought homes on a lake and would be left with a view of mud. \"Everybody here loves the water,\" the "
      "county's chief planner said on Wednesday. \"They just don't love the same water.\" A survey in August found 46 "
      "percent in favour of removal and 43 percent against. Whatever the result, it is not binding, and both sides "
      "have already hired lawyers.",
      "Wer zum ersten Mal einen Gemüsegarten anlegt, nimmt sich meistens zu viel vor. Zehn Quadratmeter reichen für "
      "den Anfang völlig aus, wenn sie mindestens sechs Stunden am Tag in der Sonne liegen und der Wasserhahn nicht zu "
      "weit entfernt ist. Im Herbst wird der Boden gelockert und mit Kompost bedeckt, den Rest erledigen die "
      "Regenwürmer. Radieschen, Salat und Buschbohnen verzeihen fast jeden Fehler, während Blumenkohl selbst erfahrene "
      "Gärtner zur Verzweiflung bringt. Gegossen wird lieber selten und gründlich als jeden Abend ein bisschen, denn "
      "nur so wachsen die Wurzeln in die Tiefe. Und gegen Schnecken hilft am Ende vor allem Gelassenheit.",
  };
}

}  // namespace burnish::built_in
