"""
Verbs of change, as URLs and link texts spell them in the web's commonest languages.

They are in lower case and without accents, as `wordsOf` gives them.
"""

from __future__ import annotations

import re

from walker._util.unicode import normalized

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LATIN_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
# Phrases that are one verb, however they are spaced.
_PHRASE = re.compile(
    r"""\b(?: (?:log|sign)\ (?:me\ )?(?:out|off) | add\ to\ (?:cart|basket|bag) | shut\ down
            | mark\ (?:all\ )?(?:as\ )?(?:un)?read | cerrar\ sesion | log\ ud | logga\ ut | kirjaudu\ ulos )\b""",
    re.VERBOSE,
)


def wordsOf(text: str) -> list[str]:
    """The words of a name or a label: ``deletePost``, ``delete_post`` and ``Delete post`` give the same two."""
    text = _CAMEL_HUMP.sub(" ", text).casefold()
    if not text.isascii():
        text = normalized("NFC", _LATIN_ACCENT.sub("", normalized("NFD", text)))
    return _PHRASE.sub(_asOneWord, " ".join(_WORD.findall(text))).split()


def _asOneWord(phrase: re.Match[str]) -> str:
    return "".join(word for word in phrase[0].split() if word not in ("me", "all", "as"))


def _verbs(text: str) -> frozenset[str]:
    return frozenset(word for each in text.split() for word in wordsOf(each))


#: These end the session, wherever they stand.
SIGN_OUT = _verbs(
    """logout logoff signout signoff userlogout abmelden ausloggen déconnexion déconnecter cerrarsesion desconectar
    uitloggen afmelden wyloguj odhlásit logud loggaut kirjauduulos выйти вийти ログアウト 退出 注销 登出 로그아웃"""
)

#: These seldom name a page, and what they do is hard to undo.
DESTRUCTIVE = SIGN_OUT | _verbs(
    """delete del remove destroy erase purge truncate wipe trash untrash discard revoke undelete revert rollback
    unsubscribe approve unapprove reject unspam unban unblock unlock activate deactivate enable disable uninstall
    unpublish toggle vote upvote downvote unlike unfollow unwatch unstar dismiss reopen restart reboot shutdown
    cancel reset flush clear addtocart addtobasket addtobag markread markunread
    löschen loeschen entfernen deaktivieren aktivieren zurücksetzen abbestellen papierkorb
    supprimer effacer retirer désactiver activer réinitialiser désabonner corbeille
    eliminar borrar suprimir quitar desactivar activar papelera excluir apagar remover deletar desativar ativar
    elimina eliminare cancella cancellare rimuovi rimuovere disattiva cestina verwijder verwijderen wissen
    usuń usunąć skasuj smazat odstranit vymazať radera slet slett poista törlés șterge sil kaldır hapus xóa
    удалить отключить видалити изтрий διαγραφή حذف מחק 削除 消去 删除 刪除 移除 삭제"""
)

#: A form for a new thing may make a draft of it as soon as it is opened.
CREATING = _verbs("new add create")

#: These change something too, but are also nouns, or the titles of a manual's pages.
AMBIGUOUS = _verbs(
    """edit add create new save update upgrade install set change rename move copy clone duplicate merge restore
    publish subscribe follow watch like star favorite favourite bookmark pin unpin flag mark spam ban block lock
    hide unhide close resolve assign accept decline confirm join leave send resend submit run execute retry rebuild
    regenerate sync stop kill pause resume drop empty undo switch promote demote suspend unarchive complete done buy
    bearbeiten ändern hinzufügen speichern sperren freigeben modifier ajouter enregistrer approuver publier
    editar modificar añadir agregar guardar aprobar adicionar salvar modifica aggiungi salva approva
    bewerken wijzigen toevoegen opslaan edytuj dodaj upravit редактировать изменить добавить 編集 编辑 編輯 수정"""
)
