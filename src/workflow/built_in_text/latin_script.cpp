#include "workflow/built_in_text/texts.h"

namespace burnish::built_in {

Texts latin_script() {
  return {
      // Spanish
      "¿cuánto tarda en llegar una transferencia internacional?",
      "La comida estaba buena, pero tardaron tanto en atendernos que no sé si volveremos.",
      "El Gobierno aprobó ayer un plan para reducir un 20 % el consumo de agua en las regiones más afectadas por la "
      "sequía.",
      "jajaja no puede ser, mañana te cuento todo",
      "Sofríe la cebolla a fuego lento, añade el arroz y cúbrelo con el doble de caldo.",
      "Una novela preciosa, de las que da pena terminar.",
      "El arrendatario deberá comunicar cualquier avería en un plazo de siete días.",
      "Los volcanes de Canarias nacieron de un punto caliente bajo la placa africana.",
      "El paquete llegó roto y nadie contesta al teléfono.",
      // French
      "horaires piscine municipale dimanche",
      "Un film sympathique, sans plus : on sourit souvent, on ne rit jamais.",
      "Les syndicats appellent à une nouvelle journée de grève jeudi, faute d'accord sur les salaires.",
      "Veuillez débrancher l'appareil avant de nettoyer le filtre.",
      "tkt j'arrive dans 5 min, gardez-moi une place",
      "Il pleuvait depuis trois jours, et personne au village ne parlait plus de la fête.",
      "Accueil chaleureux, chambre impeccable, je recommande les yeux fermés !",
      "Pourquoi le ciel est-il rouge au coucher du soleil ?",
      // German
      "Kündigungsfrist Mietvertrag berechnen",
      "Der Akku hält keine drei Stunden, und der Kundendienst ist eine Zumutung.",
      "Wegen Bauarbeiten fallen zwischen Köln und Düsseldorf bis Ende Mai zahlreiche Züge aus.",
      "Kannst du bitte noch Brot mitbringen, wenn du sowieso unterwegs bist?",
      "Für den Preis ganz in Ordnung, Wunder darf man aber nicht erwarten.",
      "Die Geschwindigkeit einer chemischen Reaktion steigt in der Regel mit der Temperatur.",
      "Ein großartiges Konzert, ich hatte von Anfang bis Ende Gänsehaut.",
      // Portuguese
      "como tirar segunda via da conta de luz",
      "Adorei o atendimento, chegou antes do prazo e muito bem embalado.",
      "A seleção empatou em casa e agora precisa de vencer os dois últimos jogos.",
      "Não é ruim, mas eu esperava bem mais pelo preço.",
      "O desmatamento altera o regime de chuvas a milhares de quilômetros de distância.",
      // Italian
      "a che ora parte l'ultimo treno per Bologna",
      "Scolate la pasta al dente e saltatela in padella con un mestolo di acqua di cottura.",
      "Albergo rumoroso e sporco, non ci tornerei nemmeno gratis.",
      "Il restauro degli affreschi è durato sei anni ed è costato meno del previsto.",
      // Dutch
      "Mijn fiets is gisteren bij het station gestolen. Hoe doe ik aangifte?",
      "Prima koptelefoon, al zit hij na een uur wat strak.",
      "De dijken worden de komende tien jaar met een halve meter verhoogd.",
      // Polish
      "jak ugotować kaszę gryczaną na sypko",
      "Książka wciąga od pierwszej strony, ale zakończenie rozczarowuje.",
      "Od przyszłego roku wzrosną ceny biletów komunikacji miejskiej.",
      // Turkish
      "Yarın İstanbul'da hava nasıl olacak?",
      "Ürün fotoğraftakinden çok farklı, hiç memnun kalmadım.",
      "Merkez Bankası faiz oranını değiştirmeme kararı aldı.",
      // Vietnamese
      "cách nấu phở bò tại nhà",
      "Quán nhỏ nhưng sạch sẽ, nhân viên rất thân thiện.",
      "Mưa lớn kéo dài khiến nhiều tuyến đường bị ngập.",
      // Indonesian
      "Bagaimana cara memperpanjang paspor secara daring?",
      "Barangnya lumayan, tapi pengirimannya lama banget.",
      // Swahili
      "Wakulima wanatarajia mavuno mazuri baada ya mvua za masika.",
      "Asante sana kwa msaada wako, tutaonana kesho.",
      // Swedish, Finnish and Czech
      "Biblioteket håller stängt under midsommarhelgen.",
      "Juna on myöhässä noin kaksikymmentä minuuttia teknisen vian vuoksi.",
      "Děkuji za rychlou odpověď, zítra to vyzkouším.",
      // Two languages at once
      "Kal ka meeting cancel ho gaya, so let's just catch up on Monday yaar",
      "Voy a llegar late porque el freeway está packed",
  };
}

}  // namespace burnish::built_in
