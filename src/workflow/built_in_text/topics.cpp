#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

std::vector<Topic> topics() {
  return {
      {.queries = {"how long do hard boiled eggs keep in the fridge", "Why does bread dough need to rise twice?"},
       .passages =
           {
               "Hard-boiled eggs keep for up to a week in the refrigerator, peeled or not, as long as they are chilled "
               "within two hours of cooking.",
               "I boil a dozen on Sunday and we eat them until Friday. Never had a problem, though they do smell a bit "
               "by the end.",
               "Cooked eggs spoil sooner than raw ones, because boiling washes away the coating that seals the pores "
               "of the shell.",
               "Raw eggs in their shells last three to five weeks in the fridge.",
               "For a firm yolk, lower the eggs into boiling water and cook them for ten minutes, then cool them under "
               "the tap.",
               "Do not freeze boiled eggs: the whites turn rubbery.",
               "A refrigerator should be kept at or below 4 °C (40 °F). Most leftovers are safe there for three or "
               "four days.",
               "Hens lay fewer eggs in winter, when the days are short.",
               "The first rise develops flavour and strengthens the gluten. Shaping presses out the gas, so the dough "
               "needs a second rise to become light again before it is baked.",
               "Knocking back the dough brings the yeast into contact with fresh sugars and breaks up large bubbles, "
               "which gives the loaf a finer, more even crumb.",
               "You can skip the second rise for pizza and flatbreads, but a sandwich loaf will be dense without it.",
               "Yeast is a fungus that turns sugar into carbon dioxide and alcohol.",
               "If your dough won't rise, the yeast may be old or the water may have been too hot.",
               "Soda bread needs no rising at all, and can be on the table in forty-five minutes.",
               "Bread goes stale faster in the fridge than on the counter. To keep it for long, slice it and freeze "
               "it.",
               "Brush the risen buns with beaten egg and bake them for twenty minutes.",
           }},
      {.queries = {"what causes the seasons on earth", "distance to the moon in km"},
       .passages =
           {
               "Seasons are caused by the tilt of the Earth's axis, about 23.4 degrees. As the planet goes round the "
               "Sun, each hemisphere in turn leans towards it, and gets longer days and more direct light.",
               "Many people believe that summer comes when we are closest to the Sun. In fact the Earth is closest in "
               "early January.",
               "When it is winter in Canada it is summer in Australia.",
               "At the equinoxes, in March and September, day and night are of nearly equal length everywhere.",
               "Near the equator the temperature hardly changes through the year, and the seasons are wet and dry "
               "instead, following a belt of rain that moves north and south with the overhead sun.",
               "Mars has seasons too, each about twice as long as ours.",
               "Day and night are caused by the rotation of the Earth.",
               "The show was cancelled after four seasons.",
               "The Moon is on average 384,400 km from the Earth.",
               "Because its orbit is an ellipse, the Moon's distance varies from about 363,000 kilometres at perigee "
               "to about 405,000 at apogee.",
               "Light takes roughly 1.3 seconds to reach us from the Moon, some 239,000 miles away.",
               "Astronauts left mirrors on the lunar surface. By timing laser pulses that bounce off them, "
               "observatories have found that the Moon is drifting away by 3.8 cm a year.",
               "The Apollo missions took about three days to get to the Moon.",
               "The Sun is 150 million km away.",
               "The Moon has a diameter of 3,474 km, a little over a quarter of the Earth's.",
               "To convert miles to km, multiply by 1.609.",
           }},
      {.queries = {"can i take ibuprofen and paracetamol together", "What are the early signs of type 2 diabetes?"},
       .passages =
           {
               "Yes. For most adults it is safe to take paracetamol and ibuprofen at the same time, or to alternate "
               "them, provided that you keep to the dose on each packet.",
               "Acetaminophen and ibuprofen work in different ways and do not interact, so dentists often recommend "
               "both after an extraction.",
               "Do not combine ibuprofen with aspirin or naproxen unless a doctor tells you to, as they belong to the "
               "same group of drugs.",
               "Many cold remedies already contain paracetamol. Check the label, because too much can damage the "
               "liver.",
               "Take ibuprofen with food to protect your stomach.",
               "For children, ask a pharmacist before giving more than one painkiller.",
               "Paracetamol was first made in the 1870s, but was not widely sold until the 1950s.",
               "Most tension headaches ease with rest, water and fresh air.",
               "Early symptoms of type 2 diabetes include thirst, passing urine often, tiredness, blurred vision and "
               "cuts that heal slowly.",
               "Many people have the condition for years without noticing anything, and learn of it only from a "
               "routine blood test.",
               "looking back the first clue was that I was up three times a night and drinking water constantly. my "
               "doctor checked my sugar and that was that",
               "Dark, velvety patches of skin on the neck can be a sign of insulin resistance.",
               "Type 1 diabetes usually begins in childhood and comes on within weeks, with rapid loss of weight.",
               "An HbA1c of 6.5% (48 mmol/mol) or more is used to diagnose diabetes.",
               "Metformin is usually the first medicine offered for type 2 diabetes. It lowers the amount of glucose "
               "that the liver releases, and its commonest side effects are nausea and diarrhoea, which tend to settle "
               "within a few weeks.",
               "Early signs of pregnancy include a missed period and tiredness.",
           }},
      {.queries = {"git undo last commit but keep changes", "laptop connects to wifi but no internet"},
       .passages =
           {
               "Run git reset --soft HEAD~1. The commit is removed from the branch, and its changes stay staged.",
               "A mixed reset, which is the default, moves the branch back and leaves your files as they are, so that "
               "you can edit them and commit again.",
               "Careful: git reset --hard throws away your changes along with the commit.",
               "If the commit has already been pushed, use git revert, which adds a new commit that undoes it.",
               "To fix only the message of the last commit, use git commit --amend.",
               "git stash puts uncommitted changes aside and gives you a clean working tree.",
               "Git is a distributed version control system, first released in 2005.",
               "Press Ctrl+Z to undo your last change to the document.",
               "If your laptop is connected to Wi-Fi but has no internet, restart the router, forget the network and "
               "join it again, and then flush the DNS cache.",
               "First see whether your phone can get online on the same network. If it can't, the fault is in the "
               "modem or with your provider, and not in the computer.",
               "Had this exact problem, turned out that my VPN had left a proxy switched on. Unticked it and pages "
               "loaded straight away.",
               "Hotel and airport networks block all traffic until you accept their terms on a sign-in page.",
               "A computer that gets no address from the router gives itself one, with which it can see the local "
               "network and nothing beyond.",
               "The 5 GHz band is faster than 2.4 GHz, but does not pass through walls as well.",
               "This 14-inch laptop has Wi-Fi 6, 16 GB of memory and a backlit keyboard.",
               "The internet grew out of a research network that linked four American universities in 1969.",
           }},
      {.queries = {"is a fixed or variable rate mortgage better",
                   "How much notice must a landlord give before raising the rent?"},
       .passages =
           {
               "A fixed rate is better if you need to know what you will pay each month. A variable rate often starts "
               "lower and can save money when rates fall, but you carry the risk that they rise.",
               "We fixed for five years and have slept well ever since, although our neighbours, who took a tracker, "
               "have so far paid less.",
               "With an adjustable-rate loan, the interest is set for an initial period and then resets every year by "
               "reference to an index, within caps that are stated in the contract.",
               "Leaving a fixed deal early usually costs between 1% and 5% of the balance.",
               "Average mortgage rates rose for a third week, to 6.1%.",
               "Lenders generally want a deposit of at least a tenth of the price.",
               "Fixed costs, such as rent, stay the same whatever a firm produces, while variable costs grow with "
               "output.",
               "A mortgage is a loan that is secured on a property.",
               "In most places a landlord must give written notice of a rent increase at least 30 days ahead, and 60 "
               "or 90 days for a large one. Check your local law.",
               "During a fixed term the rent cannot go up unless the lease has a clause that allows it.",
               "The Landlord may review the Rent once in each year by serving not less than two months' notice on the "
               "Tenant.",
               "If you think that an increase is unfair, you can challenge it before a tribunal, but keep paying the "
               "old amount meanwhile.",
               "Landlords must give 24 hours' notice before entering for repairs.",
               "Rents in the capital have risen by 9% in a year.",
               "Tenants who wish to move out normally have to give a month's notice.",
               "Before asking for a raise, find out what others in your role are paid.",
           }},
      {.queries = {"¿cuál es la mejor época para viajar a Japón?",
                   "Wie lange dauert die Zugfahrt von Berlin nach Prag?"},
       .passages =
           {
               "La primavera y el otoño son las mejores épocas para visitar Japón: el clima es suave y se pueden ver "
               "los cerezos en flor o las hojas rojas.",
               "En junio empieza la temporada de lluvias, y el verano en Tokio es muy caluroso y húmedo.",
               "Late March to May, and October to November, are the best times to visit Japan.",
               "日本を旅行するなら、気候の穏やかな春か秋がおすすめです。",
               "Évitez le Japon début mai : tout le pays est en vacances et les hôtels sont complets.",
               "Un vuelo directo de Madrid a Tokio dura unas catorce horas.",
               "La mejor época para viajar a Perú es la estación seca, de mayo a septiembre.",
               "Japón es un archipiélago de Asia oriental.",
               "Der direkte Zug von Berlin nach Prag braucht gut vier Stunden und fährt etwa alle zwei Stunden.",
               "Trains from Berlin reach Prague in a little over four hours, by way of Dresden.",
               "Ab Dresden sind es noch rund zweieinhalb Stunden bis Prag. Links sitzen lohnt sich wegen des Blicks "
               "auf die Elbe.",
               "Поезд из Берлина в Прагу идёт около четырёх часов.",
               "Mit dem Fernbus kommt man oft schon für zwanzig Euro nach Prag.",
               "Die Zugfahrt von Berlin nach Hamburg dauert knapp zwei Stunden.",
               "Prag ist die Hauptstadt Tschechiens und liegt an der Moldau.",
               "Fahrräder dürfen im Zug nur mit Reservierung mitgenommen werden.",
           }},
  };
}

}  // namespace burnish::built_in
