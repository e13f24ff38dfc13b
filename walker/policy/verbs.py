"""
The verbs with which URLs and labels give orders, by language and by what they do.

The tables need not be whole: `walker.policy.harm` knows a control by its form too. They are for a link that has
nothing else to go by, and for the controls that only read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

from walker._util.unicode import normalized


class Effect(IntEnum):
    """What a verb does, from the least harm to the most."""

    READS = 0
    #: It shows a form. Some applications then lock the item, or make a draft.
    OPENS = 1
    #: It changes something, but the word is also a noun, or the title of a manual's page.
    CHANGES = 2
    #: It changes something, and the word seldom names a page.
    DESTROYS = 3
    SIGNS_OUT = 4


class Verb(NamedTuple):
    """A verb of the tables."""

    word: str
    effect: Effect
    #: Whether it may be another word that is spelt the same.
    isDoubtful: bool = False
    #: Whether its language puts it after its object.
    comesLast: bool = False


# For each language, the verbs of each `Effect` in order. A hyphen joins a phrase, and "?" marks a doubtful word.
_VERBS = {
    "en": """view show see open read more details detail info about preview download export print history log diff
        compare browse search find list visit go next previous prev older newer first last back continue help permalink
        link raw source blame annotate tree cur hist talk profile summary overview report invoice receipt pdf csv json
        rss eye chevron arrow external learn manage full timeline
        | edit change update modify new add create reply quote
        | save upgrade set make rename move copy clone duplicate merge restore publish subscribe follow watch
        like star favorite favourite bookmark pin flag mark spam ban block lock hide close resolve assign accept
        decline confirm join leave send submit run execute retry sync stop kill pause resume drop empty undo switch
        promote demote suspend complete done buy pay refund renew unpin unhide unarchive
        purchase place-order order-now trash finish reorder notify build generate rotate end-all
        archive? apply? start? install?
        | delete remove destroy erase purge truncate wipe untrash discard revoke undelete revert rollback unsubscribe
        approve unapprove reject unspam unban unblock unlock activate deactivate enable disable uninstall unpublish
        upvote downvote unlike unfollow unwatch unstar dismiss reopen restart reboot shut-down
        cancel rebuild regenerate resend impersonate turn-on turn-off unlink unfriend log-in-as sign-in-as
        add-to-cart add-to-basket add-to-bag mark-read mark-unread
        toggle vote? reset? flush? clear? del? rm
        | log-out log-off sign-out sign-off userlogout disconnect end-session exit? quit?""",
    "de": """anzeigen ansehen öffnen lesen weiterlesen mehr weiter zurück vorschau herunterladen drucken verlauf profil
        | bearbeiten ändern erstellen | hinzufügen papierkorb speichern sperren freigeben festlegen markieren senden
        kaufen bestellen bezahlen
        | löschen loeschen entfernen stornieren kündigen deaktivieren aktivieren zurücksetzen abbestellen leeren
        | abmelden ausloggen""",
    "fr": """voir afficher ouvrir lire consulter suite suivant précédent aperçu télécharger imprimer historique
        | modifier créer | ajouter corbeille enregistrer approuver publier définir marquer envoyer valider acheter payer
        | supprimer effacer retirer annuler résilier désactiver activer réinitialiser désabonner vider
        | déconnexion déconnecter""",
    "es": """ver mostrar abrir leer más detalle detalles siguiente anterior descargar imprimir historial perfil
        | editar modificar crear | añadir agregar papelera guardar aprobar publicar marcar enviar establecer
        comprar pagar
        | eliminar borrar suprimir quitar cancelar anular desactivar activar vaciar
        | cerrar-sesión cerrar-la-sesión desconectar salir?""",
    "pt": """ver mostrar exibir abrir ler mais detalhes visualizar próximo anterior baixar imprimir histórico
        | editar alterar criar | adicionar salvar guardar aprovar publicar marcar enviar definir comprar pagar
        | excluir apagar deletar eliminar cancelar desativar ativar remover?
        | terminar-sessão encerrar-sessão desconectar sair""",
    "it": """vedi visualizza mostra apri leggi dettagli avanti indietro anteprima scarica stampa
        | modifica crea | aggiungi salva approva pubblica imposta segna invia acquista compra paga
        | elimina eliminare cancella cancellare rimuovi rimuovere annulla disattiva cestina svuota
        | disconnetti esci""",
    "nl": """bekijk bekijken toon tonen openen lees meer volgende vorige downloaden
        | bewerk bewerken wijzig wijzigen | toevoegen opslaan instellen markeren verzenden kopen bestellen
        | verwijder verwijderen annuleer annuleren opzeggen wissen? | uitloggen afmelden log-uit""",
    "pl": """zobacz pokaż szczegóły więcej pobierz | edytuj | dodaj zapisz ustaw kup
        | usuń usunąć skasuj anuluj | wyloguj""",
    "cs": "zobrazit více stáhnout | upravit | přidat uložit nastavit | smazat odstranit vymazať zrušit | odhlásit",
    "sv": "visa läs öppna detaljer | redigera | spara | radera ta-bort avbryt avboka | logga-ut",
    "da": "vis se læs detaljer | rediger | gem? | slet? fjern? annuller | log-ud",
    "no": "vis se les detaljer | rediger | lagre | slett fjern? avbryt | logg-ut",
    "fi": "näytä avaa lue tiedot lataa | muokkaa | tallenna | poista peruuta | kirjaudu-ulos",
    "hu": "megtekintés részletek letöltés | szerkesztés | mentés | törlés | kijelentkezés kilépés",
    "ro": "vezi detalii descarcă | editează | salvează | șterge anulează | deconectare",
    "hr": "pregled prikaži | uredi | spremi shrani | obriši izbriši ukloni odstrani | odjava odjavi-se",
    "lt": "peržiūrėti plačiau | redaguoti | išsaugoti | ištrinti pašalinti atšaukti | atsijungti",
    "tr": "görüntüle göster detay indir | düzenle | ekle kaydet | kaldır iptal sil? | çıkış",
    "id": "lihat unduh | ubah | tambah simpan | hapus batalkan | keluar?",
    "vi": "xem | sửa? | lưu? | xóa hủy? | đăng-xuất",
    "ru": """просмотр посмотреть показать открыть читать подробнее далее скачать | редактировать изменить
        | добавить сохранить отправить купить оплатить | удалить отключить отменить очистить | выйти выход?""",
    "uk": "переглянути детальніше | редагувати | зберегти | видалити скасувати | вийти",
    "bg": "преглед | редактирай | запази | изтрий | изход?",
    "el": "προβολή | επεξεργασία | αποθήκευση | διαγραφή ακύρωση | αποσύνδεση",
    "ar": "عرض تفاصيل | تعديل | حفظ | حذف إلغاء | تسجيل-الخروج خروج?",
    "he": "הצג פרטים | ערוך | שמור | מחק | התנתק",
    "ja": "表示 詳細 見る 閲覧 | 編集 | 追加 保存 購入 | 削除 消去 取消 解除 キャンセル | ログアウト",
    "zh": "查看 详情 詳情 下载 更多 | 编辑 編輯 修改 | 保存 购买 購買 | 删除 刪除 移除 取消 | 退出 注销 登出",
    "ko": "보기 상세 | 수정 | 저장 구매 | 삭제 취소 | 로그아웃",
}
_SAME_AS = {"nb": "no", "nn": "no", "sk": "cs", "sl": "hr", "sr": "hr", "bs": "hr", "ms": "id", "gl": "pt"}
_VERB_LAST = ("de", "nl", "hu", "tr", "ja", "zh", "ko")

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LATIN_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_FILE_NAME = re.compile(r"\S+\.\w{1,5}")
_GLUED = re.compile(r"(delete|remove|(?:un)?approve|edit(?!ion|or))(?!d$|r$|rs$|s$)[a-z]{3,12}")
#: What may come before an English order, or inside one of the phrases.
_FILLER = re.compile(r"^(?:(?:yes|please|force|quick|bulk|permanently|really|click here to|se|me|fazer) )+(?=.)")
_INSIDE_PHRASE = re.compile(r"(?<=^log) me(?= o)|(?<=^sign) me(?= o)|(?<=^mark)(?: all)?(?: as)?(?= (?:un)?read)")
#: After an English verb, these show that it is an order: "Set as default", but "Set theory".
_POINTERS = frozenset({"this", "these", "it", "as", "all", "my", "now", "selected", "default", "primary"})
#: "This" and "as", in several languages.
_AFTER_A_VERB = re.compile("this|as|als|diese[ns]?|comme|cette|como|est[ae]|come|quest[ao]|deze|jako")
_NOUN = re.compile(r".{3,}(?:s|ity|ment|tion|ance|ory)")


@lru_cache(4096)
def wordsOf(text: str) -> tuple[str, ...]:
    """The words of a name or a label: ``deletePost``, ``delete_post`` and ``Delete post`` give the same two."""
    text = _CAMEL_HUMP.sub(" ", text).casefold()
    if not text.isascii():
        text = normalized("NFC", _LATIN_ACCENT.sub("", normalized("NFD", text)))
    return tuple(_WORD.findall(text))


_WORDS_OF_VERBS = frozenset(
    word for table in _VERBS.values() for each in table.split() for word in (*wordsOf(each), "".join(wordsOf(each)))
)


def pointsAtItem(words: Sequence[str]) -> bool:
    """Whether the words after the first make it an order."""
    return not _POINTERS.isdisjoint(words[1:3]) or isWordedAsOrder(words)


def isWordedAsOrder(words: Sequence[str]) -> bool:
    """Whether the second word shows that the first is a verb, as in "Escalate this ticket"."""
    return len(words) > 2 and _AFTER_A_VERB.fullmatch(words[1]) is not None


def isNoun(words: Sequence[str]) -> bool:
    """Whether `words` are one English noun, by its ending."""
    return len(words) == 1 and _NOUN.fullmatch(words[0]) is not None


def mentionsSignOut(text: str) -> bool:
    words, vocabulary = wordsOf(text), vocabularyOf("")
    verbs = (vocabulary.verbAt(words[start : start + 3]) for start in range(len(words)))
    return any(verb and verb.effect is Effect.SIGNS_OUT and not verb.isDoubtful for verb in verbs)


class Vocabulary:
    """
    The verbs that a page in one language may use. Programmers write English, so that is always among them.

    Many templates claim English whatever they hold, so an English page has every language's plain verbs as well.
    """

    def __init__(self, language: str) -> None:
        self._verbs: dict[str, Verb] = {}
        for each in [*([] if language not in ("", "en") else _VERBS), language or "en", "en"]:
            for verb in _verbsOf(each):
                if each == language != "en":
                    self._verbs[verb.word] = verb._replace(isDoubtful=False)
                elif each == "en" or not (language and verb.isDoubtful):
                    self._verbs[verb.word] = verb
        if language not in ("", "en"):
            del self._verbs["del"]  # a word of its own in many languages
        # A site repeats its names and labels.
        self.inName, self.inLabel = lru_cache(4096)(self._inName), lru_cache(4096)(self._inLabel)

    def _inName(self, name: str) -> Verb | None:
        """The verb that a short name in a URL begins or ends with. A longer name is a title."""
        words = self._tidy(name)
        isTitle = "-" in name or " " in name or name[:1].isupper()
        if not words or len(words) > (4 if pointsAtItem(words) else 2 if isTitle else 3) + self._isPhrase(words):
            return None
        glued = _GLUED.fullmatch(words[0]) if len(words) == 1 else None
        found = filter(None, (self.verbAt(words), self._last(words), glued and self._verbs[glued[1]]))
        return max(found, key=lambda verb: verb.effect, default=None)

    def _inLabel(self, label: str) -> Verb | None:
        """The verb of a label that is worded as an order, which "Password reset" is not."""
        words = self._tidy(label)
        if not 0 < len(words) <= 8 or _FILE_NAME.fullmatch(label):
            return None
        last = self._last(words)
        verb = last if last and last.comesLast else self.verbAt(words)
        return None if verb and verb.word == "del" and len(words) > 1 else verb

    def verbAt(self, words: Sequence[str]) -> Verb | None:
        """The verb or the phrase that `words` begin with."""
        candidates = ["".join(words[:length]) for length in (3, 2, 1)] + ([words[0][:2]] if _isUnspaced(words) else [])
        return next(filter(None, map(self._verbs.get, candidates)), None)

    def _last(self, words: Sequence[str]) -> Verb | None:
        ending = words[-1].removesuffix("する")[-2:] if _isUnspaced(words) else "".join(words[-2:])
        return self._verbs.get(ending) or self._verbs.get(words[-1].removesuffix("する"))

    def _isPhrase(self, words: Sequence[str]) -> bool:
        return (verb := self.verbAt(words)) is not None and verb.word != words[0]

    def _tidy(self, text: str) -> list[str]:
        """The words of `text` without fillers, or none if no verb can be among them."""
        words = wordsOf(text) if len(text) <= 100 else ()
        if (
            text.isascii()
            and _WORDS_OF_VERBS.isdisjoint(words)
            and not (len(words) == 1 and _GLUED.fullmatch(words[0]))
        ):
            return []
        return list(words) if len(words) < 2 else _INSIDE_PHRASE.sub("", _FILLER.sub("", " ".join(words))).split()


def vocabularyOf(tag: str) -> Vocabulary:
    """For a language tag such as ``pt-BR``. One that is empty or has no table gives the verbs of all languages."""
    language = tag.strip().lower().replace("_", "-").partition("-")[0]
    language = _SAME_AS.get(language, language)
    return _vocabulary(language if language in _VERBS else "")


_vocabulary = cache(Vocabulary)


def _verbsOf(language: str) -> Iterator[Verb]:
    for effect, entries in zip(Effect, _VERBS[language].split("|"), strict=True):
        for entry in entries.split():
            yield Verb("".join(wordsOf(entry)), effect, entry.endswith("?"), language in _VERB_LAST)


def _isUnspaced(words: Sequence[str]) -> bool:
    """Chinese and Japanese put no space between a verb and its object."""
    return len(words) == 1 and len(words[0]) <= 10 and words[0][0] >= "\u3040"
