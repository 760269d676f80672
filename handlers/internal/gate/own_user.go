package gate

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A client that Kafka takes for Headgate has Headgate's rights while it goes through
// Headgate. It must not be able to keep that identity, by getting a token or setting a
// password for it, nor to change what the identity may do, which all clients depend on.

const (
	tokenDenial   = "delegation tokens are denied, because Kafka would issue them to Headgate's own user"
	ownUserDenial = "a client of Headgate cannot change the credentials, ACLs or quotas of Headgate's own user"

	userQuotaEntity = "user"
)

func (c *Client) mayActOnOwnUser(key wire.APIKey) bool {
	switch key {
	case wire.CreateDelegationToken, wire.RenewDelegationToken, wire.ExpireDelegationToken, wire.DescribeDelegationToken,
		wire.AlterUserSCRAMCredentials, wire.CreateACLs, wire.DeleteACLs, wire.AlterClientQuotas:
		hasOwnLogin := c.gate.PassesLogins && c.LoggedIn()
		return c.gate.OwnUsers != nil && !hasOwnLogin
	}
	return false
}

// protectOwnUser denies the items of a request that name Headgate's user, and forwards the rest.
func (c *Client) protectOwnUser(request Request, message kmsg.Request) Verdict {
	users := c.gate.OwnUsers()
	isOwnPrincipal := func(principal string) bool {
		_, name, _ := strings.Cut(principal, ":")
		return slices.Contains(users, name)
	}
	switch kept := message.(type) {
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		denied := *kept
		deletions := partition(&kept.Deletions, &denied.Deletions, func(item kmsg.AlterUserSCRAMCredentialsRequestDeletion) bool {
			return slices.Contains(users, item.Name)
		})
		upsertions := partition(&kept.Upsertions, &denied.Upsertions, func(item kmsg.AlterUserSCRAMCredentialsRequestUpsertion) bool {
			return slices.Contains(users, item.Name)
		})
		// Results are by user, in no order.
		return denyItems(c, request, kept, &denied, append(deletions, upsertions...), ownUserDenial,
			func(r *kmsg.AlterUserSCRAMCredentialsResponse) *[]kmsg.AlterUserSCRAMCredentialsResponseResult {
				return &r.Results
			})
	case *kmsg.CreateACLsRequest:
		denied := *kept
		places := partition(&kept.Creations, &denied.Creations, func(item kmsg.CreateACLsRequestCreation) bool {
			return isOwnPrincipal(item.Principal)
		})
		return denyItems(c, request, kept, &denied, places, ownUserDenial,
			func(r *kmsg.CreateACLsResponse) *[]kmsg.CreateACLsResponseResult { return &r.Results })
	case *kmsg.DeleteACLsRequest:
		denied := *kept
		places := partition(&kept.Filters, &denied.Filters, func(item kmsg.DeleteACLsRequestFilter) bool {
			return item.Principal == nil || isOwnPrincipal(*item.Principal) // Null matches any.
		})
		return denyItems(c, request, kept, &denied, places, ownUserDenial+", so a filter must name another principal",
			func(r *kmsg.DeleteACLsResponse) *[]kmsg.DeleteACLsResponseResult { return &r.Results })
	case *kmsg.AlterClientQuotasRequest:
		denied := *kept
		places := partition(&kept.Entries, &denied.Entries, func(item kmsg.AlterClientQuotasRequestEntry) bool {
			return slices.ContainsFunc(item.Entity, func(entity kmsg.AlterClientQuotasRequestEntryEntity) bool {
				return entity.Type == userQuotaEntity && entity.Name != nil && slices.Contains(users, *entity.Name)
			})
		})
		return denyItems(c, request, kept, &denied, places, ownUserDenial,
			func(r *kmsg.AlterClientQuotasResponse) *[]kmsg.AlterClientQuotasResponseEntry { return &r.Entries })
	}
	return c.deny(request, tokenDenial) // Describing a token shows its secret too.
}
