#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts passages_in_other_languages() {
  return {
      "Pendant longtemps, chaque ville de France a vécu à sa propre heure, réglée sur le soleil. Quand il était midi "
      "à Paris, il était déjà midi vingt à Strasbourg, et cela ne gênait personne, puisqu'il fallait plusieurs jours "
      "pour aller de l'une à l'autre. Le chemin de fer a tout changé. Pour éviter les accidents et publier des "
      "horaires lisibles, les compagnies ont imposé l'heure de la capitale dans toutes les gares. Les voyageurs "
      "devaient donc compter avec deux horloges, et parfois trois, car celle des quais retardait de cinq minutes "
      "pour laisser une chance aux retardataires. Ce n'est qu'en 1891 qu'une loi a fixé la même heure pour tout le "
      "pays.",
      "Cuando llegamos al pueblo ya era de noche y no había nadie en la plaza. Mi madre llamó a la única puerta que "
      "tenía luz, y nos abrió una señora mayor con un gato en brazos. No nos preguntó quiénes éramos ni de dónde "
      "veníamos. Puso dos platos más en la mesa, calentó lo que quedaba de las lentejas y nos preparó una cama en el "
      "cuarto de su hijo, que trabajaba en el extranjero. A la mañana siguiente mi madre quiso pagarle, pero ella se "
      "ofendió tanto que tuvimos que quedarnos tres días más para que nos perdonara. Han pasado treinta años y "
      "todavía le escribimos cada Navidad.",
      "Wer in Deutschland eine Wohnung mietet, sollte den Vertrag genau lesen, bevor er ihn unterschreibt. Zur "
      "Kaltmiete kommen die Nebenkosten für Heizung, Wasser und Müllabfuhr, die einmal im Jahr abgerechnet werden. "
      "Die Kaution darf höchstens drei Monatsmieten betragen und muss nach dem Auszug zurückgezahlt werden, wenn "
      "keine Schäden vorliegen. Es ist deshalb ratsam, bei der Übergabe ein Protokoll zu schreiben und alle Mängel "
      "zu fotografieren. Viele Ausländer sind überrascht, dass die Wohnung oft keine Küche hat, weil der Vormieter "
      "sie mitgenommen hat.",
      "茶最早是作为药物使用的，后来才慢慢成为日常的饮料。绿茶、红茶和乌龙茶其实都来自同一种植物，"
      "区别主要在于加工的方法。泡绿茶的时候，水温不宜太高，否则味道会变苦。对很多人来说，喝茶不只是为了解渴，"
      "也是和朋友聊天、让自己慢下来的一种方式。\n\n"
      "駅の近くに小さな本屋があります。店は古いですが、主人に相談すると、いつも面白い本を選んでくれます。",
      "Байкал — самое глубокое озеро на Земле. В нём содержится около пятой части всей пресной воды в озёрах и реках "
      "мира. Зимой лёд становится таким толстым, что по нему ездят машины, и таким прозрачным, что видны камни на "
      "дне.\n\n"
      "O Brasil é o maior produtor de café do mundo há mais de cento e cinquenta anos. A colheita começa em maio e, "
      "nas regiões de montanha, ainda é feita à mão, porque as máquinas não conseguem subir as encostas.",
  };
}

}  // namespace burnish::built_in
